#pragma once

#include "agent/export/writer.h"

/* In C and CUDA, a function's body: it returns false if it could not start. In Python, statements
 * that make the outputs which they are to be given, and return all of the problem's `out` buffers.
 */
bool kb_steps_write(kb_writer *writer, GError **error);
