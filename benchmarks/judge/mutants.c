/* Mutation test: how many mechanical faults in right kernels does the judge reject?
 *
 * A mutant that passes is then run at many more shapes. If its output there is the same as its
 * original's to the bit, or within the tolerance, it has not changed what the kernel must do.
 * Otherwise it is a survivor. */

#include "benchmarks/judge/bench.h"
#include "benchmarks/judge/mutate.h"
#include "benchmarks/judge/plain.h"
#include "common/each.h"

#include <stdio.h>

enum { MUTANTS_PER_KERNEL = 40, BATTERY_SHAPES = 32, JUDGES = 4 };

typedef struct {
    const char *device;
    char *path;
    kb_problem *problem;
    GPtrArray *faulty; /* Sources of the mutants that change behaviour. */
    guint unbuilt, rejected, identical, tolerated, survived;
} study;

static char *random_shape(const kb_problem *problem, GRand *random)
{
    static const int64_t steps[] = {1, 1, 2, 4, 8, 8, 64, 256};
    const kb_shape *first = problem->shapes->pdata[0];
    for (;;) {
        g_autoptr(GString) text = g_string_new(NULL);
        KB_EACH(char, name, first->names) {
            int64_t most = kb_scope_get(first->scope, name)->integer;
            int64_t step = steps[g_rand_int_range(random, 0, G_N_ELEMENTS(steps))];
            double size = pow((double)most, g_rand_double_range(random, 0, 1.25));
            g_string_append_printf(text, "%s=%" G_GINT64_FORMAT " ", name,
                                   MIN(((int64_t)size + step - 1) / step * step, most));
        }
        kb_shape *shape = kb_shape_new(problem, first->directive, text->str, NULL);
        bool suits = shape && shape->bytes < first->bytes / 16;
        g_clear_pointer(&shape, kb_shape_free);
        if (suits)
            return g_strdup(text->str);
    }
}

/* The problem with more hidden shapes, and `kernel` as its reference. */
static char *battery_for(const kb_problem *problem, const char *kernel, bool exact)
{
    g_autofree char *contract = kb_problem_contract(problem, problem->language, true);
    GString *text = g_string_new(contract);
    /* Nothing here needs timing, so a small shape is the case. */
    g_string_replace(text, "kband: case", "kband: check", 0);
    g_string_append_printf(text, "// kband: case %s\n",
                           ((kb_shape *)problem->shapes->pdata[problem->case_count])->label);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int i = 0; i < BATTERY_SHAPES; i++) {
        g_autofree char *shape = random_shape(problem, random);
        g_string_append_printf(text, "// kband: check %s\n", shape);
    }
    g_string_append_printf(text, "%s%s", exact ? "// kband: tolerance exact\n" : "", kernel);
    return g_string_free(text, false);
}

/* Judges the mutants on a problem; those that pass go to `passed`, and the rest to `failed`. */
static void sift(kb_judge *judge, study *work, const char *problem, const GPtrArray *mutants,
                 GPtrArray *passed, GPtrArray *failed, const char *report_as)
{
    if (!mutants->len)
        return;
    g_autoptr(kb_problem) parsed = bench_parse(work->device, problem);
    g_autoptr(GError) cause = NULL;
    if (!kb_judge_open(judge, parsed, NULL, &cause)) {
        /* Only a battery can fail so, and then its mutants count against the judge. */
        printf("%s: a kernel fails as its own reference: %s\n", work->path, cause->message);
        g_ptr_array_extend(failed, (GPtrArray *)mutants, NULL, NULL);
        return;
    }
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    KB_EACH(mutant, each, mutants)
        g_ptr_array_add(sources, each->source);
    g_autoptr(GPtrArray) verdicts = bench_judge_all(judge, work->device, sources);
    KB_EACH(cJSON, verdict, verdicts) {
        mutant *each = mutants->pdata[verdict_index];
        if (strcmp(kb_json_string(verdict, "verdict", ""), "compile_error") == 0) {
            work->unbuilt++;
            continue;
        }
        g_ptr_array_add(kb_verdict_is_ok(verdict) ? passed : failed, each);
        if (report_as && !kb_verdict_is_ok(verdict))
            printf("survivor in %s, %s\n    at %s: %.150s\n", report_as, each->change,
                   kb_json_string(verdict, "hidden_shape", "the case"),
                   kb_json_string(verdict, "message", ""));
    }
}

/* A race may never show in results, so these go to the check that a winner gets. */
static void show_barriers(kb_judge *judge, const study *work, const char *path,
                          const GPtrArray *passed)
{
    KB_EACH(mutant, each, passed) {
        if (strcmp(each->kind, "barrier") != 0)
            continue;
        kb_request request = bench_request(work->device, each->source);
        request.thorough = true;
        g_autoptr(cJSON) verdict = kb_judge_evaluate(judge, &request, OR_DIE);
        bench_check();
        printf("a dropped barrier passed in %s, %s as a winner: %s %.60s\n", path, each->change,
               kb_json_string(verdict, "verdict", ""), kb_json_string(verdict, "message", ""));
    }
}

static void study_kernel(kb_judge *judge, study *work, const char *path)
{
    g_autofree char *text = bench_read(path);
    g_autoptr(GPtrArray) directives = kb_directives_read(path, text, NULL);
    g_autofree char *kernel = kb_directives_strip(text, directives, KB_CONTRACT);
    /* The batteries have another case, which a mutant must not contradict. Lines keep their
     * numbers. */
    g_autoptr(GRegex) case_line = g_regex_new("^// kband: case .*", G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *caseless = g_regex_replace_literal(case_line, text, -1, 0, "", 0, NULL);
    g_autoptr(GPtrArray) mutants = mutate(caseless, MUTANTS_PER_KERNEL);
    g_autoptr(GPtrArray) passed = g_ptr_array_new(), differing = g_ptr_array_new();
    g_autoptr(GPtrArray) harmless = g_ptr_array_new(), faulty = g_ptr_array_new();
    g_autofree char *exact = battery_for(work->problem, kernel, true);
    g_autofree char *tolerant = battery_for(work->problem, kernel, false);

    sift(judge, work, work->problem->text, mutants, passed, faulty, NULL);
    guint rejected = faulty->len;
    show_barriers(judge, work, path, passed);
    sift(judge, work, exact, passed, harmless, differing, NULL);
    guint identical = harmless->len;
    sift(judge, work, tolerant, differing, harmless, faulty, path);

    work->rejected += rejected;
    work->survived += faulty->len - rejected;
    work->identical += identical;
    work->tolerated += harmless->len - identical;
    KB_EACH(mutant, each, faulty)
        g_ptr_array_add(work->faulty, g_strdup(each->source));
}

static void study_problem(void *data, G_GNUC_UNUSED void *context)
{
    study *work = data;
    g_autoptr(kb_judge) judge = bench_start(work->device);
    g_autofree char *name = g_path_get_basename(work->path);
    g_autofree char *best = g_build_filename("benchmarks/best", name, NULL);
    study_kernel(judge, work, work->path);
    if (g_file_test(best, G_FILE_TEST_EXISTS))
        study_kernel(judge, work, best);
    printf("%s: %u rejected, %u survived, %u harmless\n", name, work->rejected, work->survived,
           work->identical + work->tolerated);
}

static void print_row(const char *name, const study *counts, guint plain)
{
    printf("%-14s %5u %9u %9u %10u %10u %9u\n", name,
           counts->rejected + counts->survived + counts->identical + counts->tolerated,
           counts->rejected, counts->survived, counts->identical, counts->tolerated, plain);
}

void bench_mutants(const char *device)
{
    g_autoptr(GPtrArray) paths = bench_problems(device);
    g_autofree study *studies = g_new0(study, paths->len);
    /* Several judges, so that one's crash is mended while another has the device. */
    GThreadPool *pool = g_thread_pool_new(study_problem, NULL, JUDGES, true, NULL);
    KB_EACH(char, path, paths) {
        g_autofree char *text = bench_read(path);
        studies[path_index] = (study){.device = device,
                                      .path = path,
                                      .problem = bench_parse(device, text),
                                      .faulty = g_ptr_array_new_with_free_func(g_free)};
        g_thread_pool_push(pool, &studies[path_index], NULL);
    }
    g_thread_pool_free(pool, false, true);

    g_autoptr(kb_machine) machine = kb_machine_open(device, OR_DIE);
    bench_check();
    puts("problem      mutants  rejected  survived  identical  tolerated  allclose");
    study total = {0};
    guint plain_total = 0;
    for (study *work = studies; work < studies + paths->len; work++) {
        guint plain = plain_count_rejected(machine, work->problem, work->faulty);
        print_row(strrchr(work->path, '/') + 1, work, plain);
        plain_total += plain;
        total.unbuilt += work->unbuilt;
        total.rejected += work->rejected;
        total.survived += work->survived;
        total.identical += work->identical;
        total.tolerated += work->tolerated;
        g_ptr_array_unref(work->faulty);
        kb_problem_free(work->problem);
    }
    print_row("all", &total, plain_total);
    double faulty = total.rejected + total.survived;
    printf("Of the %.0f that change behaviour, kband rejects %.1f%% and allclose %.1f%%. "
           "%u more did not compile.\n",
           faulty, 100 * total.rejected / faulty, 100 * plain_total / faulty, total.unbuilt);
}
