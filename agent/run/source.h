#pragma once

#include "common/json.h"
#include "profiler/problem/problem.h"

/* Before the suffix of a file that `kband init` writes. It is no part of the problem's name. */
#define KB_PROBLEM_MARK ".kband"

/* A problem with the other files that it names. */
typedef struct {
    char *name; /* The file's, less folder and suffix. */
    kb_problem *problem;
    cJSON *files; /* As kb_judge_open takes them. */
} kb_source;

/* Finds every mistake that needs no compiler. */
kb_source *kb_source_load(const char *path, GError **error);

/* From a text that is not on disk; with `task`, from what kb_judge_import gives. */
kb_source *kb_source_import(const char *file, const char *text, const char *task, GError **error);

/* The example that is built into kband for this language. */
kb_source *kb_source_example(kb_language language);

/* Copies it whole into a folder, and loads such a copy by its file's name. */
bool kb_source_snapshot(const kb_source *source, const char *folder, GError **error);
kb_source *kb_source_load_snapshot(const char *folder, const char *file, GError **error);

void kb_source_free(void *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_source, kb_source_free)
