#pragma once

#include "profiler/backend.h"
#include "profiler/process/channel.h"

/* Compiles units in parallel, in confined processes, and remembers recent results by content. */
typedef struct kb_compiler kb_compiler;

/* A unit's result, which may be yet to come. Counted. */
typedef struct {
    char *key;
    GBytes *code;
    cJSON *functions;
    char *compiler; /* Its name and version. */
    double compile_s;
} kb_binary;

kb_compiler *kb_compiler_new(const kb_backend *backend, GError **error);
void kb_compiler_free(kb_compiler *compiler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_compiler, kb_compiler_free)

/* Returns at once. The fields other than `key` hold after kb_binary_wait. */
kb_binary *kb_compiler_submit(kb_compiler *compiler, const cJSON *unit);

/* A binary that needs no compiling. Takes `code` and `functions`. */
kb_binary *kb_binary_new(char *code, cJSON *functions, const char *compiler);

/* The source's faults are KB_ERROR_COMPILE, with the first few errors; they name the file
 * KB_UNIT_NAME with the language's suffix. */
bool kb_binary_wait(kb_binary *binary, GError **error);
void kb_binary_unref(void *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_binary, kb_binary_unref)

#define KB_UNIT_NAME "kband-unit"

/* Waits for the compiles under way and holds back new ones, while the CPU is being timed. */
void kb_compiler_pause(kb_compiler *compiler);
void kb_compiler_resume(kb_compiler *compiler);

/* A compiler process's main loop. */
void kb_compiler_serve(kb_channel *channel);
