#include "profiler/judge/sanitize.h"

#include "common/each.h"
#include "common/text.h"
#include "profiler/process/folder.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_folder, kb_folder_free)

/* Instrumented code is slower by orders of magnitude. */
#define ALLOWED_S 20.0
/* Larger shapes would take minutes, and show the same faults. */
#define MOST_BYTES 64e6

/* Whether any shape ran. A tool that cannot run says nothing about the kernel. */
static bool run_shapes(kb_stage *stage, const kb_program *program)
{
    bool ran = false;
    KB_EACH(kb_build, build, program->builds) {
        kb_outcome outcome;
        if (build->shape->bytes > MOST_BYTES ||
            !kb_stage_draw(stage, &(kb_trial){.shape = build->shape, .seed = 0}, 0, NULL))
            continue;
        stage->allowed_s = ALLOWED_S;
        if (!kb_stage_run(stage, program, 1, false, &outcome, NULL))
            break;
        ran = true;
    }
    return ran;
}

bool kb_sanitize(kb_stage *stage, kb_program *program, cJSON *tools, GError **error)
{
    const kb_backend *backend = stage->machine->backend;
    kb_runner *runner = stage->machine->cells[KB_SANITIZED].runner;
    g_autoptr(kb_folder) folder = backend->sanitizers ? kb_folder_new(NULL) : NULL;
    for (const kb_sanitizer *tool = backend->sanitizers; folder && tool->name; tool++) {
        g_autofree char *log_path = g_build_filename(folder->path, tool->name, NULL);
        g_auto(GStrv) command = tool->command(tool->name, log_path);
        if (!command ||
            (tool->blind_to && g_regex_match_simple(tool->blind_to, program->plan->text, 0, 0)))
            continue;
        kb_runner_wrap(runner, command);
        program->cell = KB_SANITIZED;
        bool ran = run_shapes(stage, program);
        program->cell = KB_CANDIDATES;
        kb_runner_finish(runner);

        g_autofree char *log = kb_text_read(log_path, NULL);
        g_auto(GStrv) found = g_regex_split_simple(tool->finding, log ? log : "", 0, 0);
        if (g_strv_length(found) > 1)
            return kb_fail(error, KB_ERROR_WRONG, "%s reports: %.300s", tool->name, found[1]);
        if (ran)
            cJSON_AddItemToArray(tools, cJSON_CreateString(tool->name));
    }
    return true;
}
