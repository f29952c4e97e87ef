#include "agent/daemon/queue.h"

#include "common/assets.h"
#include "common/each.h"
#include "common/text.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <unistd.h>

#define COMMANDS "commands"
#define ACCOUNT "account.json"

static const char *const trays[] = {"queued", "active", "held", "ended", COMMANDS};

char *kb_queue_path(const char *name)
{
    g_autofree char *home = kb_home_folder();
    return g_build_filename(home, "queue", name, NULL);
}

char *kb_queue_tray_path(kb_tray tray)
{
    return kb_queue_path(trays[tray]);
}

bool kb_queue_make(GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(trays); i++) {
        g_autofree char *path = kb_queue_path(trays[i]);
        if (g_mkdir_with_parents(path, 0700) != 0)
            return kb_fail(error, KB_ERROR_MACHINE, "cannot make %s: %s; set KBAND_HOME", path,
                           g_strerror(errno));
    }
    return true;
}

static char *entry_path(const char *tray, const char *resolved)
{
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA1, resolved, -1);
    g_autofree char *folder = kb_queue_path(tray);
    return g_build_filename(folder, name, NULL);
}

static char *resolve(const char *folder)
{
    char *resolved = realpath(folder, NULL);
    return resolved ? resolved : g_canonicalize_filename(folder, NULL);
}

static void remove_entry(const char *tray, const char *resolved)
{
    g_autofree char *path = entry_path(tray, resolved);
    g_unlink(path);
}

bool kb_queue_add(const char *folder, const char *command, GError **error)
{
    g_autofree char *resolved = resolve(folder);
    g_autofree char *command_path = entry_path(COMMANDS, resolved);
    g_autofree char *path = entry_path(trays[KB_QUEUED], resolved);
    if (!kb_queue_make(error) ||
        (command && !g_file_set_contents_full(command_path, command, -1,
                                              G_FILE_SET_CONTENTS_CONSISTENT, 0600, error)))
        return false;
    remove_entry(trays[KB_HELD], resolved);
    remove_entry(trays[KB_ENDED], resolved);
    return symlink(resolved, path) == 0 || errno == EEXIST ||
           kb_fail(error, KB_ERROR_MACHINE, "cannot queue %s: %s", folder, g_strerror(errno));
}

char *kb_queue_command(const char *folder)
{
    g_autofree char *resolved = resolve(folder), *path = entry_path(COMMANDS, resolved);
    char *command = NULL;
    g_file_get_contents(path, &command, NULL, NULL);
    return command;
}

static bool is_in(kb_tray tray, const char *resolved)
{
    g_autofree char *path = entry_path(trays[tray], resolved);
    return g_file_test(path, G_FILE_TEST_IS_SYMLINK);
}

bool kb_queue_move(const char *folder, kb_tray from, kb_tray to)
{
    /* The name given to a daemon is the link's own target, whatever that leads to by now. */
    g_autofree char *resolved = is_in(from, folder) ? g_strdup(folder) : resolve(folder);
    g_autofree char *old = entry_path(trays[from], resolved),
                    *new = entry_path(trays[to], resolved);
    bool moved = g_rename(old, new) == 0;
    if (moved && to == KB_ENDED && !is_in(KB_QUEUED, resolved))
        remove_entry(COMMANDS, resolved);
    return moved;
}

kb_tray kb_queue_find(const char *folder)
{
    g_autofree char *resolved = resolve(folder);
    kb_tray tray = 0;
    while (tray < KB_TRAYS && !is_in(tray, resolved))
        tray++;
    return tray;
}

/* Each entry is its time, of a fixed width, and then its folder. */
enum { TIME_DIGITS = 21 };

static void list_tray(kb_tray tray, GPtrArray *entries)
{
    g_autofree char *folder = kb_queue_tray_path(tray);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *target = g_file_read_link(path, NULL);
        GStatBuf status;
        if (target && g_lstat(path, &status) == 0)
            g_ptr_array_add(entries, g_strdup_printf("%012ld%09ld%s", status.st_mtim.tv_sec,
                                                     status.st_mtim.tv_nsec, target));
    }
}

GStrv kb_queue_list(kb_tray first, kb_tray last)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    for (kb_tray tray = first; tray <= last; tray++)
        list_tray(tray, entries);
    g_ptr_array_sort(entries, kb_text_compare);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    KB_EACH(char, entry, entries) {
        if (g_hash_table_add(seen, entry + TIME_DIGITS))
            g_strv_builder_add(folders, entry + TIME_DIGITS);
    }
    return g_strv_builder_end(folders);
}

kb_account *kb_queue_account(GError **error)
{
    g_autofree char *path = kb_queue_path(ACCOUNT);
    return kb_account_open(path, error);
}

void kb_queue_forget_account(void)
{
    g_autofree char *path = kb_queue_path(ACCOUNT);
    g_unlink(path);
}
