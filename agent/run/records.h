#pragma once

/* The rows of a run. All of a search's state follows from them. */

#include "common/json.h"

/* A kernel that was judged. Candidate 0 is the start. */
typedef struct {
    int id;
    int parent; /* -1 for the start. */
    char *source;
    cJSON *verdict;
    char *key;        /* What it was measured on. */
    cJSON *signature; /* NULL until it is profiled. */
    int cluster;
    int promoted; /* 1 if it became the best so far. */
} kb_candidate;

typedef enum { KB_REQUESTED, KB_REPLIED, KB_JUDGED, KB_CREDITED } kb_attempt_state;
/* An edit is the user's own kernel, which is kept as the step's reply. */
typedef enum { KB_REWRITE, KB_REPAIR, KB_TUNING, KB_EDIT } kb_attempt_kind;

/* One step of the search, numbered from 1. */
typedef struct {
    int id;
    int state; /* kb_attempt_state */
    int kind;  /* kb_attempt_kind */
    int cluster;
    char *strategy; /* NULL for an edit or the tuning of the start: no pull, and no budget. */
    int parent;
    int repairs;     /* The step that it repairs, or 0. */
    cJSON *decision; /* The arms as the bandit saw them. */
    char *prompt;    /* These two are not kept in memory once it is credited. */
    char *reply;
    int ending; /* kb_reply_ending */
    int input_tokens, cached_tokens, output_tokens;
    double cost_usd; /* NAN when unknown. */
    int candidate;   /* -1 until it is judged, and when tuning found nothing. */
    int trials;      /* Knob settings tried. */
    double reward, tuning_reward;
} kb_attempt;

static inline bool kb_attempt_asks_model(const kb_attempt *attempt)
{
    return attempt->kind == KB_REWRITE || attempt->kind == KB_REPAIR;
}

typedef struct {
    int id;
    int pulls;         /* How many came before it. */
    cJSON *central;    /* For each cluster, the candidate nearest its centroid, or -1. */
    cJSON *assignment; /* Each member's cluster, by its id. */
} kb_clustering;

/* The run's one row. */
typedef struct {
    int id;
    char *problem_file;
    char *policy, *model, *effort;
    int max_tokens, budget, width;
    char *seed;
    char *state;        /* "running", "waiting", "done", "cancelled" or "failed". */
    char *instructions; /* The system prompt last used. */
    cJSON *device;
    cJSON *final; /* The winner's last verdict; NULL until the run is done. */
} kb_header;
