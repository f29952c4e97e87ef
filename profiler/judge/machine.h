#pragma once

#include "profiler/runner/runner.h"

/* A runner, and the workspace that only it sees. */
typedef struct {
    kb_runner *runner;
    GPtrArray *scratch; /* kb_memory */
} kb_cell;

typedef enum {
    KB_TRUSTED, /* The user's own files. The only one that sees expected outputs. */
    KB_APART,   /* A baseline that is not to share the reference's process. */
    KB_CANDIDATES,
    KB_COUNTING, /* Apart, so that reading counters cannot disturb a timing. */
    KB_SANITIZED,
    KB_SPARE, /* Started ahead, to stand in for a runner that a candidate brought down. */
    KB_AHEAD, /* Compiles Python that will be judged soon. It is given no buffer. */
    KB_CELL_KINDS,
} kb_cell_kind;

static inline bool kb_cell_is_trusted(kb_cell_kind kind)
{
    return kind == KB_TRUSTED || kind == KB_APART;
}

/* Of each kind there is one for compiled kernels and one for Python. */
enum { KB_CELLS = 2 * KB_CELL_KINDS };

/* One device with its compilers and runners. */
typedef struct kb_machine {
    const kb_backend *backend;
    const kb_device_ops *device;
    kb_device_info info;
    kb_compiler *compiler;
    kb_binary *support;
    kb_cell cells[KB_CELLS];
    kb_nursery *nursery;
    double timer_offset_us; /* What the timer adds to every call. */
    double graph_offset_us; /* What it adds more to a graph; 0 until a runner has measured that. */
    double copy_bytes_per_us;
    int lock_fd;
    gint64 held_us;          /* For how long it has been held in all; valid between holds. */
    gint64 waited_until_us;  /* When the waiting for calm so far will have been earned back. */
    struct kb_machine *host; /* The CPU beside a GPU, once a C file has needed it. */
} kb_machine;

/* `device` is "cpu" or "cuda:N". */
kb_machine *kb_machine_open(const char *device, GError **error);
void kb_machine_close(kb_machine *machine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_machine, kb_machine_close)

/* The machine that runs this language: itself or its host. */
kb_machine *kb_machine_for(kb_machine *machine, kb_language language, GError **error);

/* Takes the device from every other kband on this computer, until the hold is dropped or,
 * with KB_HOLD, the block ends. */
typedef kb_machine kb_hold;
kb_hold *kb_machine_hold(kb_machine *machine);
void kb_machine_release(kb_hold *hold);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_hold, kb_machine_release)
#define KB_HOLD(machine) G_GNUC_UNUSED g_autoptr(kb_hold) hold = kb_machine_hold(machine)

kb_cell *kb_machine_cell(kb_machine *machine, kb_cell_kind kind, kb_language language);

/* Gives the language's candidates a process that has run none. */
void kb_machine_renew_candidates(kb_machine *machine, kb_language language);

/* Has Python runners give back the memory that they keep for later calls. */
void kb_machine_tidy(kb_machine *machine);

/* Before a candidate: brings in the spare if its runner fell, and has the next spare start. */
void kb_machine_replace_fallen(kb_machine *machine, kb_language language);

/* Makes `*memory`, which may be NULL, at least this large. Its contents may be lost. */
bool kb_memory_fit(kb_machine *machine, kb_memory **memory, uint64_t least_bytes, GError **error);
void kb_memory_free(kb_machine *machine, kb_memory *memory);

/* The cell's workspace number `index`, at least this large. */
kb_memory *kb_cell_scratch(kb_machine *machine, kb_cell *cell, guint index, uint64_t least_bytes,
                           GError **error);
void kb_machine_drop_scratch(kb_machine *machine);
