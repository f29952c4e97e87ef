#pragma once

#include "agent/export/shipment.h"

/* A solution's JSON for a SOL-ExecBench task. One in CUDA cannot hold the original, so there the
 * winner is given every case. */
char *kb_solution_json(kb_shipment *shipment, GError **error);
