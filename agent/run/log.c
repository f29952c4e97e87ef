#include "agent/run/log.h"

#include "common/text.h"

#include <stdio.h>

char *kb_log_path(const char *folder)
{
    return g_build_filename(folder, "log.txt", NULL);
}

void kb_log_add(const char *folder, const char *text)
{
    g_autofree char *path = kb_log_path(folder);
    FILE *file = fopen(path, "ae");
    if (!file)
        return;
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *date = g_date_time_format(now, "%F %T");
    /* People read it with `tail` too. */
    g_autofree char *line = g_strdelimit(kb_text_printable(text), "\n", ' ');
    fprintf(file, "%s %s\n", date, line);
    fclose(file);
}
