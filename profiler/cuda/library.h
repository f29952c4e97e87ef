#pragma once

#include "common/error.h"

/* A table of functions is declared once, as a macro that applies X to each name. Names are expanded
 * first, so the headers' versioned symbols are the ones that get loaded. */
#define KB_FUNCTION_POINTER(name) __typeof__(name) *(name);
#define KB_FUNCTION_NAME(name) G_STRINGIFY(name),

/* The CUDA toolkit's folder, or NULL. */
const char *kb_cuda_toolkit(void);

/* Opens the copy of a library that is loaded, else the toolkit's, else the system's; or NULL. NVRTC
 * and CUPTI look for their companions by bare name, which finds one that was opened before. */
void *kb_cuda_library_open(const char *file);

/* NULL unless this process has the library already. */
void *kb_cuda_library_loaded(const char *file);

/* Opens a library and fills `table` with the functions in `names`, which ends with NULL. */
bool kb_cuda_library_load(const char *file, const char *const *names, void *table, GError **error);
