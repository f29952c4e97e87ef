#pragma once

#include "common/json.h"
#include "profiler/problem/buffer.h"
#include "profiler/problem/gate.h"
#include "profiler/problem/project.h"

typedef enum { KB_LANGUAGE_CUDA, KB_LANGUAGE_C, KB_LANGUAGE_PYTHON, KB_LANGUAGES } kb_language;

/* Where PyTorch may compute f32 in TF32. */
typedef enum { KB_TF32_OFF, KB_TF32_CONVOLUTIONS, KB_TF32_ON } kb_tf32;

/* As the `tf32` line spells them; ends with NULL. */
extern const char *const kb_tf32_names[];

typedef struct {
    const kb_directive *directive;
    bool timed;         /* A `case`; the others are checked only, and hidden from the model. */
    unsigned variants;  /* The judge's kinds of data to check it on, as bits; 0 for all. */
    char *label;        /* "rows=64 cols=1024" */
    char *condition;    /* "rows == 64 && cols == 1024" */
    GString *data;      /* What the line says of inputs: "x=sorted ". */
    GPtrArray *names;   /* Of the shape's sizes, as written. */
    kb_scope *scope;    /* Sizes, constants, buffers and a typical value of each scalar. */
    kb_extent *extents; /* One for each buffer, then one for each scalar. */
    guint extent_count;
    double flops, bytes; /* Work for each call; `flops` is 0 when the problem does not give it. */
} kb_shape;

/* Another file in a role: `reference FILE[:FUNC]`. */
typedef struct {
    const kb_directive *directive;
    char *path, *function;
} kb_role_file;

typedef enum { KB_REFERENCE, KB_BASELINE, KB_VERIFY, KB_INPUTS, KB_ROLE_FILES } kb_role_file_kind;

/* The contract of a problem file. Read-only once parsed. */
typedef struct {
    char *file, *text;
    kb_language language;
    GPtrArray *directives; /* kb_directive */
    GPtrArray *buffers;    /* kb_buffer */
    GPtrArray *scalars;    /* kb_buffer */
    GPtrArray *shapes;     /* kb_shape: the cases, then the checks. */
    guint case_count;
    kb_role_file roles[KB_ROLE_FILES]; /* With no path where the file's own kernel serves. */
    kb_tf32 tf32;
    GPtrArray *gate;     /* kb_gate_line */
    kb_project *project; /* With its headers after kb_problem_read_files. */
    kb_role_file suite;  /* Of a problem from a public suite: the file that describes its task... */
    cJSON *task;         /* ...and what that holds, after kb_problem_read_files. */
} kb_problem;

/* `file` gives the language and is named in errors, which read "file:line: cause". */
kb_problem *kb_problem_parse(const char *file, const char *text, GError **error);
void kb_problem_free(kb_problem *problem);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_problem, kb_problem_free)

bool kb_language_of(const char *file, kb_language *language, GError **error);

/* Takes the project's headers, and the task of a `suite` line, from `files`, which has the text of
 * each file that the problem names. */
bool kb_problem_read_files(kb_problem *problem, const cJSON *files, GError **error);

/* Whether it names a command that could reject a kernel. */
bool kb_problem_has_gate(const kb_problem *problem);

/* ".cu", ".c" or ".py" */
const char *kb_language_suffix(kb_language language);

/* "//" or "#" */
const char *kb_language_comment(kb_language language);

/* The contract as directive lines of a language: whole, or the part that a model may see. */
char *kb_problem_contract(const kb_problem *problem, kb_language language, bool whole);

/* Fails when the name is taken by a size, constant or buffer. */
bool kb_problem_name_is_free(const kb_problem *problem, const char *name, GError **error);

/* Reads "a=1 b=2" as a shape of the problem. Errors carry their line. */
kb_shape *kb_shape_new(const kb_problem *problem, const kb_directive *directive, const char *text,
                       GError **error);
void kb_shape_free(void *shape);
