#pragma once

/* The gate's commands, with the original and with a patch. */

#include "agent/export/patch.h"
#include "agent/gate/tree.h"

typedef struct kb_gate kb_gate;

/* Copies the project twice, and fails unless the commands pass with the original. */
kb_gate *kb_gate_open(const kb_problem *problem, GCancellable *cancel, GError **error);
void kb_gate_close(kb_gate *gate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kb_gate, kb_gate_close)

/* Fails unless the commands reach the winner, since else they have tested nothing. */
bool kb_gate_check_reach(kb_gate *gate, const kb_shipment *shipment, GError **error);

/* Adds `success`, `cause`, `tests_pass`, `unit_tests`, `unit_tests_passed`, `robust`, `latency` and
 * `speedup` to `result`, as far as they apply. A rejection is no error. */
bool kb_gate_try(kb_gate *gate, const kb_patch *patch, cJSON *result, GError **error);
