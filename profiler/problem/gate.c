#include "profiler/problem/gate.h"

#include "profiler/problem/scan.h"

#include <math.h>

#define DEFAULT_RTOL 0.01

const char *const kb_gate_kinds[] = {"root", "build", "test", "accuracy", "latency", NULL};

static bool read_bounds(const char **at, kb_gate_line *line, GError **error)
{
    for (bool first = true;; first = false) {
        const char *rest = *at;
        double *bound = kb_scan_keyword(&rest, "rtol")   ? &line->rtol
                        : kb_scan_keyword(&rest, "atol") ? &line->atol
                                                         : NULL;
        if (!bound || !kb_scan_token(&rest, "="))
            return true;
        if (first)
            line->rtol = 0;
        *bound = g_ascii_strtod(rest, (char **)at);
        if (*at == rest || !isfinite(*bound) || *bound < 0 || !g_ascii_isspace(**at))
            return kb_scan_fail(rest, "a bound of 0 or more, and then a command", error);
    }
}

bool kb_gate_read_line(GPtrArray *lines, const kb_directive *directive, GError **error)
{
    if (!kb_directive_is(directive, "gate"))
        return true;
    kb_gate_line line = {.directive = directive, .command = directive->text, .rtol = DEFAULT_RTOL};
    while (kb_gate_kinds[line.kind] && !kb_scan_keyword(&line.command, kb_gate_kinds[line.kind]))
        line.kind++;
    if (!kb_gate_kinds[line.kind])
        return kb_scan_fail(line.command, "root, build, test, accuracy or latency", error);
    if (line.kind == KB_GATE_ACCURACY && !read_bounds(&line.command, &line, error))
        return false;
    if (kb_scan_end(&line.command))
        return kb_scan_fail(line.command, line.kind == KB_GATE_ROOT ? "a folder" : "a command",
                            error);
    g_ptr_array_add(lines, g_memdup2(&line, sizeof line));
    return true;
}
