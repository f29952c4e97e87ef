#pragma once

/* What the judge asks of a runner. Both are the same program on the same machine, so these travel
 * as they are. Addresses are the runner's. */

#include "profiler/problem/resolve.h"

enum { KB_MAX_PARAMETER_BYTES = 2048, KB_MAX_CALLS = 16 };

typedef enum {
    KB_COMMAND_USE, /* The kernel may touch this range. */
    KB_COMMAND_SET,
    KB_COMMAND_COPY,
    KB_COMMAND_LAUNCH,
} kb_command_kind;

typedef struct {
    kb_command_kind kind;
    uint8_t byte;
    uint64_t address, source, size_bytes;

    int function;
    int line;
    unsigned grid[3], block[3], shared_bytes;
    bool cooperative;
    int parameter_count;
    uint16_t offsets[KB_MAX_ARGUMENTS];
    uint64_t parameters[KB_MAX_PARAMETER_BYTES / 8];
} kb_command;

typedef struct {
    int calls;
    bool cold;         /* Empty the caches before each call. */
    double grace_s;    /* The time allowed is this, and... */
    double per_call_s; /* ...this for each call. */
    int setup_count;   /* So many commands come before the clock starts. */
    int command_count;

    /* The rest is for Python, whose jobs have only commands of set-up. */
    const char *script; /* The call, as kb_python_script gives it. */
    uint64_t shape_id;
    uint8_t poison;  /* For the tensors that it returns, once they are taken. */
    bool uncaptured; /* Time it as a plain call. */

    kb_command commands[];
} kb_job;

static inline size_t kb_job_size(int command_count)
{
    return sizeof(kb_job) + (size_t)command_count * sizeof(kb_command);
}

/* Of the launch with the most threads; spills are the worst of any launch. */
typedef struct {
    int registers, spill_bytes, shared_bytes, block_size;
    double occupancy;  /* The share of an SM's threads that can be resident. */
    double peak_bytes; /* All the memory that a call held: buffers, scratch and its own. */
} kb_resources;

enum { KB_NAMED_KERNELS = 6, KB_OBSTACLE_BYTES = 240, KB_EMPTY_CALLS = 40 };

typedef struct {
    char name[72];
    double share; /* Of the time of all. */
} kb_kernel_share;

/* What the clock reads for an empty kernel, launched plainly and as a graph. */
typedef struct {
    double plain_us[KB_EMPTY_CALLS], graph_us[KB_EMPTY_CALLS];
} kb_empty_times;

typedef struct {
    double times_us[KB_MAX_CALLS];
    double round_trip_us; /* Of the whole job, by the judge's clock. */
    kb_resources resources;

    /* Of Python code on a GPU. */
    char obstacle[KB_OBSTACLE_BYTES]; /* Why a call could not be recorded, or empty. */
    int replays;                      /* How many of the calls were timed as a graph. */
    kb_empty_times empty;
    int launches;
    kb_kernel_share kernels[KB_NAMED_KERNELS]; /* The longest first; the rest have no name. */
} kb_outcome;

typedef struct {
    double sm_percent, dram_percent, l2_percent; /* Of peak throughput. */
    double dram_bytes;
} kb_counters;
