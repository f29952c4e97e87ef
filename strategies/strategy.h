#pragma once

#include "common/error.h"

/* Whom advice is for: the author of a kernel in one of these. */
typedef enum { KB_FOR_CUDA, KB_FOR_C, KB_FOR_TRITON, KB_FOR_PYTORCH, KB_AUDIENCES } kb_audience;

/* As keys of a strategy and names of prompts. */
extern const char *const kb_audience_names[KB_AUDIENCES];

typedef struct {
    char *name;
    char *target; /* The part of a signature that masks it: "sm", "dram", "l2" or "none". */
    int order;    /* Ties between arms go to the lowest. */
    char *goal;
    char *advice[KB_AUDIENCES]; /* By kb_audience_names; NULL where there is none. */
} kb_strategy;

/* Reads a strategy's file; its name is the file's, less `.ini`. */
kb_strategy *kb_strategy_parse(const char *file, const char *text, GError **error);
void kb_strategy_free(void *strategy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_strategy, kb_strategy_free)

/* For g_ptr_array_sort. */
int kb_strategy_compare(const void *a, const void *b);
