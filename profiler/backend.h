#pragma once

/* What a kind of device provides. Each table serves one kind of process, and each process has at
 * most one device of a kind, so back ends keep their state to themselves. */

#include "common/json.h"
#include "profiler/problem/resolve.h"
#include "profiler/runner/job.h"

typedef struct {
    char name[128];
    char id[64]; /* Tells this device from others of its model. */
    char driver[64];
    char target[16]; /* What to compile for, such as "sm_90a". */
    int sm_count;
    int gpu_count; /* On its machine. */
    int64_t l2_bytes, shared_bytes_per_block, memory_bytes;
    size_t granule_bytes; /* Shared memory comes in multiples of this. */
} kb_device_info;

/* Memory that runners can map. */
typedef struct {
    uint64_t address; /* In the judge. */
    size_t size_bytes;
    int fd;
} kb_memory;

enum { KB_TENSOR_MAP_BYTES = 128 };

/* In the judge. Each call has finished on the device when it returns. */
typedef struct {
    /* Cheap: enough to start compiling. */
    bool (*identify)(int index, kb_device_info *info, GError **error);
    /* `support` is the compiled support source, if the back end has one. */
    bool (*open)(GBytes *support, GError **error);
    bool (*allocate)(kb_memory *memory, GError **error);
    void (*release)(kb_memory *memory);
    bool (*set)(uint64_t address, uint8_t byte, size_t size_bytes, GError **error);
    bool (*read)(uint64_t address, void *to, size_t size_bytes, GError **error);
    bool (*write)(uint64_t address, const void *from, size_t size_bytes, GError **error);
    bool (*fill)(const kb_fill *fill, GError **error);
    bool (*tally)(const kb_comparison *comparison, kb_tally *tally, GError **error);
    /* Whether the device has been ours alone, at full speed, for the last moment. May be NULL. */
    bool (*is_calm)(void);
    bool (*encode_map)(const kb_tensor_map *map, const kb_extent *extent, kb_format format,
                       uint64_t address, void *encoded, GError **error);
} kb_device_ops;

/* In a compiler process. A unit is {source, target, functions: [{name, line, arguments}], calls}.
 * An argument has a letter for each of its values: integer, real, pointer or map. `calls` are
 * examples in C, [{name, line, arguments}], for a compiler that cannot report parameter types. It
 * may have `flags`, `headers` by their paths, `folders` to search, `has_host_code` and
 * `calls_host`.
 */
typedef struct {
    /* Adds the installation prefixes that it will need to read, and gives its version. */
    bool (*open)(GPtrArray *prefixes, char **version, GError **error);
    /* Runs in a folder of its own. For each function it adds {symbol, parameters: [{size, fields}]}
     * to `functions`, with a letter of kb_field_format for each field. On KB_ERROR_COMPILE the
     * message is the compiler's whole log. A function names its `compiler` if that is another. */
    GBytes *(*compile)(const cJSON *unit, cJSON *functions, GError **error);
} kb_compiler_ops;

typedef struct kb_module kb_module;

enum { KB_REST_AFTER_S = 1 };

/* Part of a call, which a back end may need to have made again. */
typedef bool (*kb_call_part)(kb_module *module, const kb_job *job, GError **error);

/* In a runner. */
typedef struct {
    bool (*open)(int index, GBytes *support, GError **error);
    /* A folder of libraries that the user's own code may need. May be NULL. */
    const char *(*toolkit)(void);
    /* Borrows the descriptor, and leaves unmapped gaps on both sides. */
    bool (*map)(kb_memory *memory, bool writable, GError **error);
    void (*unmap)(kb_memory *memory);
    kb_module *(*load)(GBytes *binary, const cJSON *functions, GError **error);
    void (*unload)(kb_module *module);
    bool (*run)(kb_module *module, const kb_job *job, kb_outcome *outcome, GError **error);
    /* NULL where there are no counters. */
    bool (*count)(kb_module *module, const kb_job *job, kb_counters *counters, GError **error);
    /* Gives back what others may need, after KB_REST_AFTER_S without a job. May be NULL. */
    void (*rest)(void);
} kb_runner_ops;

typedef struct kb_graph kb_graph;

/* In a runner whose kernels are launched by host code. Those after `execute` are NULL on a CPU. */
typedef struct {
    /* Runs the job's set-up, empties the caches if it is cold, and waits. */
    bool (*prepare)(const kb_job *job, GError **error);
    /* Runs commands of kind SET and COPY, and then waits for all work on every stream. */
    bool (*execute)(const kb_command *commands, size_t count, GError **error);
    uint64_t (*new_stream)(void);
    /* NULL if what `launch` does on the stream cannot be recorded. */
    kb_graph *(*capture)(uint64_t stream, kb_call_part launch, kb_module *module, const kb_job *job,
                         GError **error);
    /* Runs the set-up and then the graph, and gives the time of call number `index`. */
    bool (*replay)(kb_graph *graph, const kb_job *job, int index, kb_outcome *outcome,
                   GError **error);
    void (*forget)(kb_graph *graph);
    bool (*count)(kb_call_part launch, kb_module *module, const kb_job *job, int launches,
                  kb_counters *counters, GError **error);
} kb_hosting_ops;

typedef struct {
    int most_calls_per_round;
    double tight;   /* Timing stops when the 95% interval is within this share. */
    double bias;    /* What repeating cannot show, such as where the code landed: a share... */
    double bias_us; /* ...and a fixed part. */
} kb_timing_rules;

/* A checking tool that a runner can be started under. */
typedef struct {
    const char *name;
    GStrv (*command)(const char *name, const char *log_path); /* NULL if it is not installed. */
    const char *finding;  /* A pattern whose group is an error in the tool's log. */
    const char *blind_to; /* A pattern of sources that the tool would misjudge, or NULL. */
} kb_sanitizer;

typedef struct {
    const char *name;
    kb_language language;
    const char *support_source; /* An asset, or NULL. */
    bool shares_the_compilers_processor;
    kb_timing_rules timing;
    const kb_sanitizer *sanitizers; /* Ends with an empty row; or NULL. */
    const kb_device_ops *device;
    const kb_compiler_ops *compiler;
    const kb_runner_ops *runner;
    const kb_hosting_ops *hosting;
} kb_backend;

/* By "cpu" or "cuda". Fails for one that this build lacks. */
const kb_backend *kb_backend_find(const char *name, GError **error);

/* The format that a field's letter stands for; false for `?`, a type that no number converts to.
 * A pointer, `p`, is a 64-bit unsigned number. */
bool kb_field_format(char letter, kb_format *format, const char **type_name);
