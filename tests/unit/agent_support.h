#pragma once

#include "profiler/process/folder.h"
#include "tests/unit/common_support.h"

/* g_test_run, away from the user's own settings. G_TEST_OPTION_ISOLATE_DIRS leaks, which the
 * sanitizer would report. */
static inline int run_with_private_settings(void)
{
    g_autofree char *folder = g_dir_make_tmp("kband-test-XXXXXX", NULL);
    g_setenv("XDG_CONFIG_HOME", folder, true);
    int status = g_test_run();
    kb_remove_tree(folder);
    return status;
}
