#pragma once

#include "profiler/judge/measure.h"

/* `measurements` has a kb_measurement for each of the program's first builds, its cases. */

/* Whether a case ran so far under its floor that the time deserves a second look. */
bool kb_figures_under_floor(const kb_program *program, const GArray *measurements,
                            const cJSON *ceilings);

void kb_figures_write_errors(kb_errors errors, cJSON *to);

/* Writes an `ok` verdict with its figures. */
void kb_figures_write(const kb_program *program, const GArray *measurements, const cJSON *ceilings,
                      bool with_baseline, bool with_rival, double worst_error, cJSON *result);

/* Marks figures as those of plain calls, unless `obstacle` is empty. */
void kb_figures_write_obstacle(const char *obstacle, cJSON *to);
