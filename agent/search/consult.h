#pragma once

/* kb_judge_evaluate and kb_judge_profile, except that a kernel which gets its worker killed every
 * time, on a machine where the problem's own kernel runs, has crashed. As the machine's fault it
 * would be tried again for ever. */

#include "profiler/judge/judge.h"

cJSON *kb_consult_verdict(kb_judge *judge, const kb_problem *problem, const kb_request *request,
                          GError **error);
cJSON *kb_consult_signature(kb_judge *judge, const kb_problem *problem, const kb_request *request,
                            GError **error);

/* A verdict other than `ok`. */
cJSON *kb_rejection(const char *verdict, const char *message);
