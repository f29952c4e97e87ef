#pragma once

#include "agent/run/records.h"
#include "common/error.h"

/* A run's SQLite database. Thread-safe. */
typedef struct kb_store kb_store;

typedef enum { KB_HEADERS, KB_CANDIDATE_ROWS, KB_ATTEMPTS, KB_CLUSTERINGS } kb_table;

typedef enum {
    KB_STORE_CREATE,
    KB_STORE_WRITE, /* These two fail while another process has it open to write. */
    KB_STORE_READ,  /* One consistent view, with every prompt and reply. */
    KB_STORE_PEEK,  /* The same, with no more than a writer loads. */
} kb_store_mode;

/* A writer locks the file of the database's name with this added. */
#define KB_LOCK_SUFFIX ".lock"

kb_store *kb_store_open(const char *path, kb_store_mode mode, GError **error);
void kb_store_close(kb_store *store);

/* Adds a table's rows to `records` in order of id, as the structs of records.h. */
bool kb_store_load(kb_store *store, kb_table table, GPtrArray *records, GError **error);

typedef struct {
    kb_table table;
    const void *record; /* NULL is passed over. */
} kb_row;

/* Inserts or updates the rows, all or none. A step's missing prompt or reply keeps the stored one.
 */
bool kb_store_save(kb_store *store, const kb_row *rows, size_t count, GError **error);

#define KB_SAVE(store, error, ...)                                                                 \
    kb_store_save(store, (kb_row[]){__VA_ARGS__},                                                  \
                  sizeof((kb_row[]){__VA_ARGS__}) / sizeof(kb_row), error)

void kb_record_free(kb_table table, void *record);
