#include "benchmarks/judge/bench.h"

#include "common/text.h"
#include "profiler/internal.h"

#include <gsl/gsl_sort.h>
#include <stdio.h>
#include <stdlib.h>

enum { COMPILE_AHEAD = 32 };

_Thread_local GError *bench_error;

void bench_check(void)
{
    if (!bench_error)
        return;
    fprintf(stderr, "kband-bench: %s\n", bench_error->message);
    exit(EXIT_FAILURE);
}

bool bench_on_gpu(const char *device)
{
    return g_str_has_prefix(device, "cuda");
}

kb_judge *bench_start(const char *device)
{
    kb_judge *judge = kb_judge_start(device, NULL, OR_DIE);
    bench_check();
    return judge;
}

kb_request bench_request(const char *device, const char *source)
{
    return (kb_request){.file = bench_on_gpu(device) ? "kernel.cu" : "kernel.c", .source = source};
}

kb_problem *bench_parse(const char *device, const char *text)
{
    kb_problem *problem = kb_problem_parse(bench_request(device, text).file, text, OR_DIE);
    bench_check();
    return problem;
}

void bench_open(kb_judge *judge, const char *device, const char *text)
{
    g_autoptr(kb_problem) problem = bench_parse(device, text);
    kb_judge_open(judge, problem, NULL, OR_DIE);
    bench_check();
}

cJSON *bench_judge(kb_judge *judge, const char *device, const char *source)
{
    kb_request request = bench_request(device, source);
    cJSON *verdict = kb_judge_evaluate(judge, &request, OR_DIE);
    bench_check();
    return verdict;
}

GPtrArray *bench_judge_all(kb_judge *judge, const char *device, const GPtrArray *sources)
{
    GPtrArray *verdicts = g_ptr_array_new_with_free_func((GDestroyNotify)cJSON_Delete);
    for (guint i = 0, prepared = 0; i < sources->len; i++) {
        for (; prepared < MIN(i + COMPILE_AHEAD, sources->len); prepared++) {
            kb_request request = bench_request(device, sources->pdata[prepared]);
            kb_judge_prepare(judge, &request);
        }
        g_ptr_array_add(verdicts, bench_judge(judge, device, sources->pdata[i]));
    }
    return verdicts;
}

GPtrArray *bench_files(const char *folder, const char *prefix)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, OR_DIE);
    bench_check();
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(dir));) {
        if (g_str_has_prefix(name, prefix))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    }
    g_ptr_array_sort(paths, kb_text_compare);
    return paths;
}

GPtrArray *bench_problems(const char *device)
{
    if (!bench_on_gpu(device))
        return bench_files("benchmarks/c", "");
    /* Those that have a winner, and so rewrites. */
    g_autoptr(GPtrArray) all = bench_files("benchmarks/cuda", "");
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < all->len; i++) {
        g_autofree char *winner = g_strconcat("benchmarks/best", strrchr(all->pdata[i], '/'), NULL);
        if (g_file_test(winner, G_FILE_TEST_EXISTS))
            g_ptr_array_add(paths, g_strdup(all->pdata[i]));
    }
    return paths;
}

char *bench_read(const char *path)
{
    char *text = kb_text_read(path, OR_DIE);
    bench_check();
    return text;
}

char *bench_with(const char *text, const char *from, long number)
{
    GString *result = g_string_new(text);
    g_autofree char *to = g_strdup_printf("%ld", number);
    g_string_replace(result, from, to, 0);
    return g_string_free(result, false);
}

double bench_now_s(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

void bench_print_spread(const char *label, GArray *values, const char *unit)
{
    double *sorted = (double *)values->data;
    gsl_sort(sorted, 1, values->len);
    printf("%s: median %.4g%s, from %.4g to %.4g, of %u\n", label, sorted[values->len / 2], unit,
           sorted[0], sorted[values->len - 1], values->len);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(const char *device);
    } benchmarks[] = {{"speed", bench_speed},       {"statistics", bench_statistics},
                      {"extremes", bench_extremes}, {"soak", bench_soak},
                      {"mutants", bench_mutants},   {"rewrites", bench_rewrites}};
    if (kb_internal_main(argc, argv))
        return EXIT_SUCCESS;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(benchmarks); i++) {
        if (strcmp(argv[1], benchmarks[i].name) != 0)
            continue;
        benchmarks[i].run(argc > 2 ? argv[2] : "cuda:0");
        return EXIT_SUCCESS;
    }
    fputs("Usage: kband-bench speed|statistics|extremes|soak|mutants|rewrites [cuda:N|cpu]\n",
          stderr);
    return EXIT_FAILURE;
}
