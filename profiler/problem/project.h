#pragma once

#include "common/json.h"
#include "profiler/problem/directives.h"

/* The name among a problem's files of the JSON text {home, headers}. */
#define KB_PROJECT_FILE "project.json"

/* What the user's own files need to compile. Paths are absolute, as they were where the problem was
 * read; elsewhere they are only names, since headers travel by content. */
typedef struct {
    GPtrArray *folders; /* Of `include` lines, as written. */
    GPtrArray *flags;   /* Of `flags` lines, and a -D for each definition. */
    char *home;         /* The problem's folder. */
    cJSON *headers;     /* Each text, by its path. */
} kb_project;

kb_project *kb_project_new(void);
void kb_project_free(kb_project *project);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_project, kb_project_free)

/* Takes up an `include`, `define` or `flags` line, and passes over any other. */
bool kb_project_read_line(kb_project *project, const kb_directive *line, GError **error);

/* Reads from disk the headers that `text` includes, and those that they do. `file` is relative to
 * the home. Headers that are not in the project's folders are left to the compiler. */
bool kb_project_gather(kb_project *project, const char *file, const char *text, GError **error);

/* The gathered header that a line of `file` includes, or NULL. Its name is its path. */
const cJSON *kb_project_header(const kb_project *project, const char *file, const char *line);

bool kb_project_is_included_by(const kb_project *project, const char *file, const char *text);

/* To and from KB_PROJECT_FILE. A NULL text leaves the project without headers. */
char *kb_project_pack(const kb_project *project);
void kb_project_unpack(kb_project *project, const char *text);
