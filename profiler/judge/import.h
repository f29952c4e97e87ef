#pragma once

#include "profiler/judge/machine.h"

/* As kb_judge_import. */
cJSON *kb_import(kb_machine *machine, const cJSON *task, GError **error);
