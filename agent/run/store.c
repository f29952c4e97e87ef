#include "agent/run/store.h"

#include "agent/run/lock.h"

#include <errno.h>
#include <math.h>
#include <sqlite3.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, BUSY_TIMEOUT_MS = 30000 };

typedef enum {
    INTEGER,
    REAL, /* NAN is NULL. */
    TEXT,
    JSON,
    BULK, /* Text that is written only if given. */
} column_kind;

typedef struct {
    const char *name;
    column_kind kind;
    size_t offset;
    const char *history; /* In rows that meet this condition, only KB_STORE_READ loads it. */
} column;

#define HISTORY(record, field, kind, condition)                                                    \
    {                                                                                              \
#field, kind, offsetof(record, field), condition                                           \
    }
#define COLUMN(record, field, kind) HISTORY(record, field, kind, NULL)

#define CREDITED "state = 3"
G_STATIC_ASSERT(KB_CREDITED == 3);

/* These lists are the schema. Changing one takes a new FORMAT_VERSION and a migration. */
static const column header_columns[] = {
    COLUMN(kb_header, id, INTEGER),        COLUMN(kb_header, problem_file, TEXT),
    COLUMN(kb_header, policy, TEXT),       COLUMN(kb_header, model, TEXT),
    COLUMN(kb_header, effort, TEXT),       COLUMN(kb_header, max_tokens, INTEGER),
    COLUMN(kb_header, budget, INTEGER),    COLUMN(kb_header, width, INTEGER),
    COLUMN(kb_header, seed, TEXT),         COLUMN(kb_header, state, TEXT),
    COLUMN(kb_header, instructions, TEXT), COLUMN(kb_header, device, JSON),
    COLUMN(kb_header, final, JSON),        {0}};
static const column candidate_columns[] = {COLUMN(kb_candidate, id, INTEGER),
                                           COLUMN(kb_candidate, parent, INTEGER),
                                           COLUMN(kb_candidate, source, TEXT),
                                           COLUMN(kb_candidate, verdict, JSON),
                                           COLUMN(kb_candidate, key, TEXT),
                                           COLUMN(kb_candidate, signature, JSON),
                                           COLUMN(kb_candidate, cluster, INTEGER),
                                           COLUMN(kb_candidate, promoted, INTEGER),
                                           {0}};
static const column attempt_columns[] = {COLUMN(kb_attempt, id, INTEGER),
                                         COLUMN(kb_attempt, state, INTEGER),
                                         COLUMN(kb_attempt, kind, INTEGER),
                                         COLUMN(kb_attempt, cluster, INTEGER),
                                         COLUMN(kb_attempt, strategy, TEXT),
                                         COLUMN(kb_attempt, parent, INTEGER),
                                         COLUMN(kb_attempt, repairs, INTEGER),
                                         HISTORY(kb_attempt, decision, JSON, CREDITED),
                                         COLUMN(kb_attempt, ending, INTEGER),
                                         COLUMN(kb_attempt, input_tokens, INTEGER),
                                         COLUMN(kb_attempt, cached_tokens, INTEGER),
                                         COLUMN(kb_attempt, output_tokens, INTEGER),
                                         COLUMN(kb_attempt, cost_usd, REAL),
                                         COLUMN(kb_attempt, candidate, INTEGER),
                                         COLUMN(kb_attempt, trials, INTEGER),
                                         COLUMN(kb_attempt, reward, REAL),
                                         COLUMN(kb_attempt, tuning_reward, REAL),
                                         HISTORY(kb_attempt, prompt, BULK, CREDITED),
                                         HISTORY(kb_attempt, reply, BULK, CREDITED),
                                         {0}};
static const column clustering_columns[] = {COLUMN(kb_clustering, id, INTEGER),
                                            COLUMN(kb_clustering, pulls, INTEGER),
                                            COLUMN(kb_clustering, central, JSON),
                                            HISTORY(kb_clustering, assignment, JSON, "1"),
                                            {0}};

static const struct table {
    const char *name;
    const column *columns;
    size_t size;
} tables[] = {
    [KB_HEADERS] = {"run", header_columns, sizeof(kb_header)},
    [KB_CANDIDATE_ROWS] = {"candidates", candidate_columns, sizeof(kb_candidate)},
    [KB_ATTEMPTS] = {"steps", attempt_columns, sizeof(kb_attempt)},
    [KB_CLUSTERINGS] = {"clusterings", clustering_columns, sizeof(kb_clustering)},
};

struct kb_store {
    char *path;
    sqlite3 *database;
    kb_store_mode mode;
    int lock_fd;
    GMutex mutex;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static bool check(const kb_store *store, int result, GError **error)
{
    return result == SQLITE_OK || result == SQLITE_DONE || result == SQLITE_ROW ||
           kb_fail(error, KB_ERROR_MACHINE, "%s: %s", store->path, sqlite3_errmsg(store->database));
}

static bool execute(const kb_store *store, const char *sql, GError **error)
{
    return check(store, sqlite3_exec(store->database, sql, NULL, NULL, NULL), error);
}

static bool create_tables(const kb_store *store, GError **error)
{
    static const char *const types[] = {"INTEGER", "REAL", "TEXT", "TEXT", "TEXT"};
    g_autoptr(GString) sql = g_string_new("BEGIN;");
    for (const struct table *table = tables; table < tables + G_N_ELEMENTS(tables); table++) {
        g_string_append_printf(sql, "CREATE TABLE %s (id INTEGER PRIMARY KEY", table->name);
        for (const column *field = table->columns + 1; field->name; field++)
            g_string_append_printf(sql, ", %s %s", field->name, types[field->kind]);
        g_string_append(sql, ");");
    }
    g_string_append_printf(sql, "PRAGMA user_version = %d; COMMIT", FORMAT_VERSION);
    return execute(store, sql->str, error);
}

static bool check_version(const kb_store *store, GError **error)
{
    g_autoptr(sqlite3_stmt) query = NULL;
    if (!check(store, sqlite3_prepare_v2(store->database, "PRAGMA user_version", -1, &query, NULL),
               error) ||
        !check(store, sqlite3_step(query), error))
        return false;
    int version = sqlite3_column_int(query, 0);
    return version == FORMAT_VERSION ||
           kb_fail(error, KB_ERROR_INPUT, "%s has format %d, and this kband reads format %d",
                   store->path, version, FORMAT_VERSION);
}

/* On a file of its own: closing a second descriptor of the database would drop SQLite's locks. */
static bool take_lock(kb_store *store, GError **error)
{
    g_autofree char *path = g_strconcat(store->path, KB_LOCK_SUFFIX, NULL);
    if ((store->lock_fd = kb_lock_take(path)) >= 0)
        return true;
    return kb_fail(error, KB_ERROR_MACHINE, "%s: %s", store->path,
                   errno == EWOULDBLOCK ? "another kband is working on this run"
                                        : g_strerror(errno));
}

kb_store *kb_store_open(const char *path, kb_store_mode mode, GError **error)
{
    kb_store *store = g_new0(kb_store, 1);
    store->path = g_strdup(path);
    store->mode = mode;
    store->lock_fd = -1;
    bool create = mode == KB_STORE_CREATE;
    /* A reader asks to write too, since it may have to roll back what a killed writer left. */
    int flags = SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0);
    if ((mode < KB_STORE_READ && !take_lock(store, error)) ||
        !check(store, sqlite3_open_v2(path, &store->database, flags, NULL), error) ||
        !check(store, sqlite3_busy_timeout(store->database, BUSY_TIMEOUT_MS), error) ||
        (mode >= KB_STORE_READ && !execute(store, "BEGIN", error)) ||
        !(create ? create_tables(store, error) : check_version(store, error)))
        g_clear_pointer(&store, kb_store_close);
    return store;
}

void kb_store_close(kb_store *store)
{
    sqlite3_close(store->database);
    if (store->lock_fd >= 0)
        close(store->lock_fd);
    g_free(store->path);
    g_free(store);
}

void kb_record_free(kb_table table, void *record)
{
    for (const column *field = tables[table].columns; record && field->name; field++) {
        void **value = (void **)((char *)record + field->offset);
        if (field->kind == JSON)
            cJSON_Delete(*value);
        else if (field->kind >= TEXT)
            g_free(*value);
    }
    g_free(record);
}

static void read_column(sqlite3_stmt *row, int index, const column *field, char *record)
{
    void *value = record + field->offset;
    bool null = sqlite3_column_type(row, index) == SQLITE_NULL;
    if (field->kind == INTEGER)
        *(int *)value = sqlite3_column_int(row, index);
    else if (field->kind == REAL)
        *(double *)value = null ? NAN : sqlite3_column_double(row, index);
    else if (field->kind == JSON)
        *(cJSON **)value = cJSON_Parse((const char *)sqlite3_column_text(row, index));
    else
        *(char **)value = g_strdup((const char *)sqlite3_column_text(row, index));
}

bool kb_store_load(kb_store *store, kb_table which, GPtrArray *records, GError **error)
{
    const struct table *table = &tables[which];
    g_autoptr(GString) sql = g_string_new("SELECT id");
    for (const column *field = table->columns + 1; field->name; field++) {
        if (field->history && store->mode != KB_STORE_READ)
            g_string_append_printf(sql, ", CASE WHEN %s THEN NULL ELSE %s END", field->history,
                                   field->name);
        else
            g_string_append_printf(sql, ", %s", field->name);
    }
    g_string_append_printf(sql, " FROM %s ORDER BY id", table->name);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->mutex);
    g_autoptr(sqlite3_stmt) query = NULL;
    int result = sqlite3_prepare_v2(store->database, sql->str, -1, &query, NULL);
    while (query && (result = sqlite3_step(query)) == SQLITE_ROW) {
        char *record = g_malloc0(table->size);
        g_ptr_array_add(records, record);
        for (int i = 0; table->columns[i].name; i++)
            read_column(query, i, &table->columns[i], record);
    }
    return check(store, result, error);
}

static void bind_column(sqlite3_stmt *statement, int index, const column *field, const char *record)
{
    const void *value = record + field->offset;
    if (field->kind == INTEGER)
        sqlite3_bind_int(statement, index, *(const int *)value);
    else if (field->kind == REAL)
        sqlite3_bind_double(statement, index, *(const double *)value);
    else if (field->kind == JSON)
        sqlite3_bind_text(statement, index, kb_json_print(*(cJSON *const *)value), -1, g_free);
    else
        sqlite3_bind_text(statement, index, *(char *const *)value, -1, SQLITE_STATIC);
}

static bool save_row(const kb_store *store, const kb_row *row, GError **error)
{
    const struct table *table = &tables[row->table];
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "REPLACE INTO %s VALUES (?1", table->name);
    for (int i = 1; table->columns[i].name; i++) {
        if (table->columns[i].kind == BULK)
            g_string_append_printf(sql, ", coalesce(?%d, (SELECT %s FROM %s WHERE id = ?1))", i + 1,
                                   table->columns[i].name, table->name);
        else
            g_string_append_printf(sql, ", ?%d", i + 1);
    }
    g_string_append_c(sql, ')');
    g_autoptr(sqlite3_stmt) statement = NULL;
    if (!check(store, sqlite3_prepare_v2(store->database, sql->str, -1, &statement, NULL), error))
        return false;
    for (int i = 0; table->columns[i].name; i++)
        bind_column(statement, i + 1, &table->columns[i], row->record);
    return check(store, sqlite3_step(statement), error);
}

bool kb_store_save(kb_store *store, const kb_row *rows, size_t count, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->mutex);
    bool saved = execute(store, "BEGIN IMMEDIATE", error);
    for (size_t i = 0; saved && i < count; i++)
        saved = !rows[i].record || save_row(store, &rows[i], error);
    if (saved && execute(store, "COMMIT", error))
        return true;
    execute(store, "ROLLBACK", NULL);
    return false;
}
