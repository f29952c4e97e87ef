#pragma once

/* Steps through the user's program, without running it, until it calls one function, and then
 * through that function to see what it reads and writes. A loop is passed once, and a branch that
 * cannot be decided leaves earlier values as they were. Recursion is not followed, and work is
 * bounded. */

#include "agent/init/term.h"

typedef struct kb_frame {
    kb_term *variables;
    const kb_item *function;
    const struct kb_frame *caller;
    kb_term *result; /* Once it has returned. */
    int doubt, loops, entry_doubt;
    bool watching;     /* Inside the function. */
    bool has_pointers; /* False where Python works on tensors. */
} kb_frame;

typedef struct {
    kb_pool pool;
    const kb_outline *outline;
    const char *target;
    bool launches; /* The target is a kernel, even if its launcher has the same name. */
    bool python;
    GHashTable *items; /* For each name, a GPtrArray of the items that define it. */
    kb_term *globals;
    kb_term *dimensions; /* Those that Python gave as plain numbers. */
    kb_frame frame;
    int depth;
    int boldness; /* 1: decided branches are entered too, until the last caller. 2: everywhere. */
    long work_left;

    /* What was found. */
    kb_term *templates, *parameters; /* Lists of variables; NULL until the call is reached. */
    kb_term *launch;                 /* What stood in <<< >>>; or NULL. */
    kb_term *result;
    kb_term *conditions; /* What the program insists on. */
    kb_place call;
    bool cut_short;      /* The function was not followed to its end. */
    bool needs_positive; /* It takes a root, a power or a logarithm. */
} kb_trace;

/* `target` is a function of the outline, which is borrowed. */
kb_trace *kb_trace_new(const kb_outline *outline, const char *target);
void kb_trace_free(kb_trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_trace, kb_trace_free)

/* Whether the head of a function, with its decorators, matches. */
bool kb_head_has(const kb_item *function, const char *pattern);
#define KB_KERNEL_HEAD "\\b__global__\\b|@(\\w+\\.)*jit\\b"

/* kband's name for the elements of a resolved C type, or NULL. A float4 has 4 `lanes`. */
const char *kb_element_type(const char *type, int *lanes);

/* The rest is for the tracer's own files. */

/* trace.c */

/* False when it is time to stop. Otherwise kb_trace_leave must follow. */
bool kb_trace_enter(kb_trace *trace);
kb_term *kb_trace_leave(kb_trace *trace, kb_term *result);
kb_term *kb_trace_define(kb_trace *trace, kb_term *list, const char *name, kb_term *value);
/* A variable, or else a word. */
kb_term *kb_trace_find(kb_trace *trace, const char *name);
/* What a variable or an element holds. */
kb_term *kb_trace_value(kb_trace *trace, kb_term *term);
void kb_trace_assign(kb_trace *trace, kb_term *place, kb_term *value);
void kb_trace_touch(kb_trace *trace, kb_term *memory, bool reads, bool writes);
/* NULL if the outline has no such function or macro. */
kb_term *kb_trace_call(kb_trace *trace, const kb_term *function, kb_term *arguments,
                       kb_term *launch);

/* declare.c */

/* Reads a type, up to any `*`, and resolves it. NULL if none starts here. */
const char *kb_read_type(kb_trace *trace, const char **at, bool *is_const);
/* Reads `<...>` if it is closed, and gives its inside; else NULL. */
const char *kb_read_angles(kb_trace *trace, const char **at);
/* Reads a declaration if one starts here. A parameter has an `argument`. */
bool kb_read_declaration(kb_trace *trace, const char **at, kb_term *argument);
kb_term *kb_template_arguments(kb_trace *trace, const char *name, const char *inside);
void kb_bind_templates(kb_trace *trace, const kb_item *item, const kb_term *word);
kb_term *kb_static_member(kb_trace *trace, const char *type, const char *member);
kb_term *kb_convert(kb_trace *trace, const char *type, kb_term *value);
kb_term *kb_size_of(kb_trace *trace, const char *type);
kb_term *kb_dim3(kb_trace *trace, const char *name, const kb_term *sizes);

/* expression.c */

/* Stops at a `,`, `;`, `:` or closing bracket. What it cannot read is unknown. */
kb_term *kb_read_expression(kb_trace *trace, const char **at);
kb_term *kb_read_text(kb_trace *trace, const char *text);
/* Up to and past a closing bracket. Keyword arguments are variables. */
kb_term *kb_read_list(kb_trace *trace, const char **at);
/* The first of `stops` or closing bracket that is outside brackets, or the end. */
const char *kb_skip_to(const char *at, const char *stops);

/* statement.c */

void kb_walk_c(kb_trace *trace, const char **at, bool live);
void kb_walk_python(kb_trace *trace, const char *at, const char *end);

/* library.c and tensor.c: functions that the program does not define. */

kb_term *kb_library_call(kb_trace *trace, const char *name, kb_term *arguments);
/* NULL if PyTorch has no such function that kband knows. A method's tensor comes first. */
kb_term *kb_tensor_call(kb_trace *trace, const char *name, kb_term *arguments);
kb_term *kb_tensor_operate(kb_trace *trace, const char *operation, kb_term *a, kb_term *b);
