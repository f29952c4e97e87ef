#include "profiler/problem/invocation.h"

#include "profiler/problem/scan.h"

void kb_invocation_clear(kb_invocation *invocation)
{
    g_free(invocation->name);
    g_strfreev(invocation->template_arguments);
    g_strfreev(invocation->configuration);
    g_strfreev(invocation->arguments);
}

static bool read_callee(const char *start, const char *end, kb_invocation *invocation,
                        GError **error)
{
    g_autofree char *text = g_strstrip(g_strndup(start, (gsize)(end - start)));
    size_t length = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_:");
    invocation->name = g_strndup(text, length);
    const char *at = text + length;
    if (length && kb_scan_token(&at, "<") && g_str_has_suffix(at, ">")) {
        g_autofree char *inside = g_strndup(at, strlen(at) - 1);
        invocation->template_arguments = kb_split_items(inside);
        return true;
    }
    return (length && !text[length]) || kb_scan_fail(text, "a kernel's name", error);
}

bool kb_invocation_read(const char **at, bool is_launch, kb_invocation *invocation, GError **error)
{
    const char *end = *at + strcspn(*at, "(<"), *list = end;
    if (is_launch) {
        const char *close = (end = strstr(*at, "<<<")) ? strstr(end, ">>>") : NULL;
        if (!close)
            return kb_scan_fail(*at, "KERNEL<<<GRID, BLOCK>>>(ARGS) on one line", error);
        g_autofree char *configuration = g_strndup(end + 3, (gsize)(close - end - 3));
        invocation->configuration = kb_split_items(configuration);
        list = close + 3;
    } else if (*end == '<' && strstr(end, ">(")) {
        list = end = strstr(end, ">(") + 1;
    }
    if (!read_callee(*at, end, invocation, error))
        return false;
    *at = list;
    return (invocation->arguments = kb_scan_list(at, '(')) ||
           kb_scan_fail(*at, "(ARGS) on one line", error);
}
