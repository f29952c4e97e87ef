#include "agent/gate/trial.h"

#include "agent/gate/latency.h"
#include "agent/gate/output.h"
#include "agent/model/cancel.h"
#include "common/each.h"
#include "common/text.h"

struct kb_gate {
    const kb_problem *problem;
    char *root;
    kb_tree *original, *patched;
    GHashTable *expected; /* The original's figures, for each accuracy line. */
};

void kb_gate_close(kb_gate *gate)
{
    g_free(gate->root);
    g_clear_pointer(&gate->original, kb_tree_free);
    g_clear_pointer(&gate->patched, kb_tree_free);
    g_hash_table_unref(gate->expected);
    g_free(gate);
}

static bool run_all(const kb_gate *gate, const kb_tree *tree, kb_gate_kind kind, GError **error)
{
    KB_EACH(kb_gate_line, line, gate->problem->gate) {
        if (line->kind == kind && !kb_tree_run(tree, line, NULL, error))
            return false;
    }
    return true;
}

static bool holds(const kb_gate *gate, const kb_tree *tree, const kb_gate_line *line,
                  GError **error)
{
    g_autoptr(cJSON) figures = kb_tree_figures(tree, line, error);
    const cJSON *before = NULL,
                *expected = figures ? g_hash_table_lookup(gate->expected, line) : NULL;
    cJSON_ArrayForEach(before, expected) {
        double was = before->valuedouble, is = kb_json_number(figures, before->string, NAN);
        if (is != was && !(fabs(is - was) <= line->rtol * fabs(was) + line->atol))
            return kb_fail(error, KB_ERROR_WRONG, "%s goes from %.6g to %.6g", before->string, was,
                           is);
    }
    return figures != NULL;
}

static bool learn_the_original(kb_gate *gate, GError **error)
{
    if (!run_all(gate, gate->original, KB_GATE_BUILD, error) ||
        !run_all(gate, gate->original, KB_GATE_TEST, error))
        return false;
    KB_EACH(kb_gate_line, line, gate->problem->gate) {
        if (line->kind < KB_GATE_ACCURACY)
            continue;
        cJSON *figures = kb_tree_figures(gate->original, line, error);
        if (!figures)
            return false;
        g_hash_table_insert(gate->expected, line, figures);
        if (line->kind == KB_GATE_ACCURACY && !holds(gate, gate->original, line, error)) {
            g_prefix_error(error, "from one run to the next, ");
            return false;
        }
    }
    return true;
}

static char *root_of(const kb_problem *problem, GError **error)
{
    const char *home = problem->project->home;
    KB_EACH(kb_gate_line, line, problem->gate) {
        g_autofree char *root = g_canonicalize_filename(line->command, home);
        if (line->kind != KB_GATE_ROOT)
            continue;
        if (g_str_has_prefix(home, root) && strchr("/", home[strlen(root)]))
            return g_steal_pointer(&root);
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                    "%s:%d: the root must hold the problem's folder", problem->file,
                    line->directive->line);
        return NULL;
    }
    return kb_project_root(problem->project);
}

/* With the original, or on the way to the winner, a failure is the problem's. */
static bool blame_the_gate(const GError *cause, const char *when, GError **error)
{
    return kb_error_code_of(cause) == KB_ERROR_WRONG
               ? kb_fail(error, KB_ERROR_INPUT, "the gate fails %s: %s", when, cause->message)
               : kb_fail_with(error, cause);
}

kb_gate *kb_gate_open(const kb_problem *problem, GCancellable *cancel, GError **error)
{
    g_autoptr(kb_gate) gate = g_new(kb_gate, 1);
    *gate = (kb_gate){problem, root_of(problem, error), NULL, NULL,
                      g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)cJSON_Delete)};
    const char *home = problem->project->home;
    if (!gate->root || !(gate->original = kb_tree_copy(gate->root, home, cancel, error)) ||
        !(gate->patched = kb_tree_copy(gate->root, home, cancel, error)))
        return NULL;
    g_autoptr(GError) cause = NULL;
    return learn_the_original(gate, &cause) ||
                   blame_the_gate(cause, "with the original kernel", error)
               ? g_steal_pointer(&gate)
               : NULL;
}

static bool has(const kb_gate *gate, kb_gate_kind kind)
{
    bool found = false;
    KB_EACH(kb_gate_line, line, gate->problem->gate)
        found |= line->kind == kind;
    return found;
}

/* By a file that goes, since a pipeline or a script may hide an exit. */
static bool trips(const kb_gate *gate, kb_gate_kind kind, const char *wire)
{
    kb_text_write(wire, "", NULL);
    KB_EACH(kb_gate_line, line, gate->problem->gate) {
        if (line->kind == kind && g_file_test(wire, G_FILE_TEST_EXISTS))
            kb_tree_run(gate->patched, line, NULL, NULL);
    }
    return !g_file_test(wire, G_FILE_TEST_EXISTS);
}

bool kb_gate_check_reach(kb_gate *gate, const kb_shipment *shipment, GError **error)
{
    g_autofree char *wire = g_build_filename(gate->patched->folder->path, "tripwire", NULL);
    g_autofree char *quoted = kb_json_quote(wire);
    kb_shipment wired = *shipment;
    wired.tripwire = quoted;
    g_autoptr(kb_patch) patch = kb_patch_new(&wired, error);
    if (!patch || !kb_patch_apply(patch, gate->root, gate->patched->top, error))
        return false;
    /* A build that runs the kernel is cut short, and leaves nothing more to try. */
    if (trips(gate, KB_GATE_BUILD, wire))
        return true;
    /* Unit tests often keep to small shapes, so they need to reach it only if nothing else checks.
     */
    kb_gate_kind checker = has(gate, KB_GATE_ACCURACY) ? KB_GATE_ACCURACY : KB_GATE_TEST;
    for (const kb_gate_kind *kind = (const kb_gate_kind[]){checker, KB_GATE_LATENCY, 0}; *kind;
         kind++) {
        if (has(gate, *kind) && !trips(gate, *kind, wire))
            return kb_cancel_check(gate->patched->cancel, error) &&
                   kb_fail(
                       error, KB_ERROR_INPUT,
                       "no `gate %s` command runs the new kernel: it must build and import from "
                       "the folder that it is run in, and call the kernel at one of the "
                       "problem's cases",
                       kb_gate_kinds[*kind]);
    }
    return true;
}

/* False for an error that is not the kernel's. */
static bool note(const GError *cause, const char *what, cJSON *result, GError **error)
{
    if (cause && kb_error_code_of(cause) != KB_ERROR_WRONG)
        return kb_fail_with(error, cause);
    g_autofree char *text = cause ? g_strdup_printf("%s: %s", what, cause->message) : NULL;
    if (cause && !kb_json_get(result, "cause"))
        cJSON_AddStringToObject(result, "cause", text);
    return true;
}

static bool try_tests(const kb_gate *gate, cJSON *result, GError **error)
{
    kb_test_counts all = {0};
    KB_EACH(kb_gate_line, line, gate->problem->gate) {
        if (line->kind != KB_GATE_TEST)
            continue;
        g_autofree char *output = NULL;
        g_autoptr(GError) cause = NULL;
        kb_tree_run(gate->patched, line, &output, &cause);
        if (!note(cause, "a test fails", result, error))
            return false;
        kb_test_counts counts = kb_output_tests(output, !cause);
        all = (kb_test_counts){all.passed + counts.passed, all.total + counts.total};
    }
    if (all.total) {
        cJSON_AddBoolToObject(result, "tests_pass", !kb_json_get(result, "cause"));
        cJSON_AddNumberToObject(result, "unit_tests", all.total);
        cJSON_AddNumberToObject(result, "unit_tests_passed", all.passed);
    }
    return true;
}

static bool try_accuracy(const kb_gate *gate, cJSON *result, GError **error)
{
    g_autoptr(GError) cause = NULL;
    KB_EACH(kb_gate_line, line, gate->problem->gate) {
        if (line->kind == KB_GATE_ACCURACY && !holds(gate, gate->patched, line, &cause))
            break;
    }
    if (has(gate, KB_GATE_ACCURACY))
        cJSON_AddBoolToObject(result, "robust", !cause);
    return note(cause, "accuracy does not hold", result, error);
}

bool kb_gate_try(kb_gate *gate, const kb_patch *patch, cJSON *result, GError **error)
{
    g_autoptr(GError) unbuilt = NULL, slow = NULL;
    if (!kb_patch_apply(patch, gate->root, gate->patched->top, error))
        return false;
    if (run_all(gate, gate->patched, KB_GATE_BUILD, &unbuilt) &&
        !(try_tests(gate, result, error) && try_accuracy(gate, result, error)))
        return false;
    if (!note(unbuilt, "it cannot be built", result, error))
        return false;
    if (!kb_json_get(result, "cause"))
        kb_latency_compare(gate->original, gate->patched, gate->problem->gate, result, &slow);
    return note(slow, "latency does not hold", result, error) &&
           cJSON_AddBoolToObject(result, "success", !kb_json_get(result, "cause"));
}
