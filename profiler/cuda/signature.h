#pragma once

/* How a kernel's parameter types reach the host: see device/parameters.h. */

#include "common/json.h"

/* Declares kband_signature_INDEX for a function of a unit, at the line of its launch, so that a
 * mistake is reported there. Gives the kernel whose name spells it. */
char *kb_signature_declare(GString *source, const cJSON *function, int index);

/* Adds {symbol, parameters} to `functions`, from the mangled names of a kernel and its spelling. */
void kb_signature_read(const char *symbol, const char *spelling, cJSON *functions);
