#pragma once

/* Exports in Python, with the winner and the original in any language. */

#include "agent/export/shipment.h"

typedef enum { KB_AS_FUNCTION, KB_AS_OPERATOR, KB_AS_MODEL } kb_python_form;

/* A whole module. A suite's task keeps its own interface; any other problem becomes the function
 * NAME of its inputs, its scalars and the sizes that those do not show. */
char *kb_python_module(const kb_shipment *shipment, kb_python_form form, GError **error);

/* The plan line that calls that function, or "" for a suite's task. */
char *kb_python_call_line(const kb_shipment *shipment);

/* The winner, to go into a file that has the names in `taken`, and the function _kband_NAME_fast.
 * That takes `parameters`, which are names of the problem, and gives NotImplemented where it does
 * not apply. */
char *kb_python_winner(const kb_shipment *shipment, const GPtrArray *parameters, GHashTable *taken,
                       GError **error);
