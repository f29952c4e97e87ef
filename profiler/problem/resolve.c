#include "profiler/problem/resolve.h"

#include "common/each.h"
#include "profiler/problem/scan.h"

/* Bounds on work, so that no plan can stall the parser. Work is counted in bytes of text read; a
 * line run and a name copied each count as a few. */
enum { MAX_WORK = 4 << 20, LINE_WORK = 32, NAME_WORK = 8, MAX_SETTINGS_TRIED = 4096 };

static int line_work(const kb_directive *line)
{
    return LINE_WORK + (int)strlen(line->text);
}

static int copy_work(kb_scope *scope)
{
    return NAME_WORK * (int)g_hash_table_size(scope);
}

void kb_schedule_free(kb_schedule *schedule)
{
    g_array_unref(schedule->scratch);
    g_array_unref(schedule->tensor_maps);
    g_ptr_array_unref(schedule->steps);
    g_free(schedule);
}

const kb_buffer *kb_schedule_buffer(const kb_schedule *schedule, int index)
{
    const GPtrArray *own = schedule->plan->problem->buffers;
    return (guint)index < own->len ? own->pdata[index]
                                   : schedule->plan->scratch->pdata[(guint)index - own->len];
}

const kb_extent *kb_schedule_extent(const kb_schedule *schedule, int index)
{
    guint own = schedule->plan->problem->buffers->len;
    return (guint)index < own ? &schedule->shape->extents[index]
                              : &g_array_index(schedule->scratch, kb_extent, (guint)index - own);
}

static kb_scope *scope_for(const kb_plan *plan, const kb_target *target, const kb_setting *setting)
{
    kb_scope *scope = kb_scope_new(target->shape->scope);
    kb_scope_set(scope, "SM_COUNT", kb_integer(target->sm_count));
    /* The judge's clock is on the default stream. */
    if (plan->calls_host)
        kb_scope_set(scope, "CUDA_STREAM", (kb_value){.kind = KB_POINTER, .index = -1});
    kb_scope_merge(scope, target->scalars);
    KB_EACH(kb_knob, knob, plan->knobs)
        kb_scope_set(scope, knob->name, kb_integer(knob->values[setting->choice[knob_index]]));
    KB_EACH(kb_buffer, buffer, plan->scratch) {
        int index = (int)(plan->problem->buffers->len + buffer_index);
        kb_scope_set(scope, buffer->name, (kb_value){.kind = KB_POINTER, .index = index});
    }
    return scope;
}

static bool read_let(const char *at, kb_scope *scope, GError **error)
{
    g_autofree char *name = kb_scan_definition(&at, error);
    kb_value value;
    if (!name || !kb_expr_value(at, scope, &value, error))
        return false;
    kb_scope_set(scope, g_intern_string(name), value);
    return true;
}

static bool read_require(const char *text, kb_scope *scope, GError **error)
{
    double met = 0;
    return kb_expr_number(text, scope, &met, error) &&
           (met != 0 || kb_fail(error, KB_ERROR_INPUT, "no knob setting meets `require %s`", text));
}

/* Evaluates the `let` and `require` lines outside loops, in order. */
static bool read_values(const kb_plan *plan, kb_scope *scope, GError **error)
{
    int depth = 0;
    KB_EACH(kb_directive, line, plan->directives) {
        depth += kb_directive_is(line, "repeat") - kb_directive_is(line, "end");
        if ((depth == 0 && kb_directive_is(line, "let") && !read_let(line->text, scope, error)) ||
            (kb_directive_is(line, "require") && !read_require(line->text, scope, error)))
            return kb_directive_blame(plan->file, line, error);
    }
    return true;
}

static bool check_setting(const kb_plan *plan, const kb_target *target, const kb_setting *setting,
                          GError **error)
{
    g_autoptr(kb_scope) scope = scope_for(plan, target, setting);
    return read_values(plan, scope, error);
}

bool kb_plan_allows(const kb_plan *plan, const kb_target *target, const kb_setting *setting)
{
    return check_setting(plan, target, setting, NULL);
}

static bool read_pick(const kb_plan *plan, const kb_target *target, const char *text,
                      kb_setting *setting, bool *applies, GError **error)
{
    g_autofree char *values = g_strdup(text);
    const char *condition = kb_split_at_keyword(values, "if");
    g_autoptr(GPtrArray) pairs = kb_split_assignments(values, error);
    g_autoptr(kb_scope) scope = scope_for(plan, target, setting);
    double wanted = 1;
    if (!pairs || (condition && !kb_expr_number(condition, scope, &wanted, error)))
        return false;
    *applies = wanted != 0;
    for (guint i = 0; i < pairs->len; i += 2) {
        int64_t value = 0;
        int choice = -1;
        if (!kb_expr_integer(pairs->pdata[i + 1], NULL, &value, error))
            return false;
        KB_EACH(kb_knob, knob, plan->knobs) {
            if (strcmp(knob->name, pairs->pdata[i]) == 0 &&
                (choice = kb_knob_find(knob, value)) >= 0)
                setting->choice[knob_index] = (uint8_t)choice;
        }
        if (choice < 0)
            return kb_fail(error, KB_ERROR_INPUT, "no `tune` line offers %s=%s",
                           (char *)pairs->pdata[i], (char *)pairs->pdata[i + 1]);
    }
    return true;
}

/* Looks for an allowed setting that changes exactly `changes` of the knobs from `first` on. */
static bool find_allowed(const kb_plan *plan, const kb_target *target, kb_setting *setting,
                         guint first, guint changes, int *tries_left)
{
    if (changes == 0)
        return (*tries_left)-- > 0 && kb_plan_allows(plan, target, setting);
    for (guint k = first; k + changes <= plan->knobs->len && *tries_left > 0; k++) {
        const kb_knob *knob = plan->knobs->pdata[k];
        uint8_t original = setting->choice[k];
        for (int choice = 0; choice < knob->value_count; choice++) {
            setting->choice[k] = (uint8_t)choice;
            if (choice != original &&
                find_allowed(plan, target, setting, k + 1, changes - 1, tries_left))
                return true;
        }
        setting->choice[k] = original;
    }
    return false;
}

bool kb_plan_choose(const kb_plan *plan, const kb_target *target, kb_setting *setting,
                    GError **error)
{
    *setting = (kb_setting){0};
    bool picked = false;
    int work_per_try = copy_work(target->shape->scope);
    KB_EACH(kb_directive, line, plan->directives) {
        bool evaluated = kb_directive_is(line, "let") || kb_directive_is(line, "require");
        work_per_try += evaluated ? line_work(line) : 1;
        kb_setting offered = {0};
        bool applies = false;
        if (kb_directive_is(line, "pick") &&
            !read_pick(plan, target, line->text, &offered, &applies, error))
            return kb_directive_blame(plan->file, line, error);
        if (applies && !picked)
            *setting = offered;
        picked |= applies;
    }
    int tries_left = MIN(MAX_SETTINGS_TRIED, MAX_WORK / work_per_try);
    for (guint changes = 0; changes <= plan->knobs->len; changes++) {
        if (find_allowed(plan, target, setting, 0, changes, &tries_left))
            return true;
    }
    return check_setting(plan, target, setting, error);
}

static bool read_tensor_map(kb_schedule *schedule, const kb_directive *line, kb_scope *scope,
                            GError **error)
{
    const char *at = line->text;
    g_autofree char *name = kb_scan_definition(&at, NULL), *buffer = kb_scan_name(&at);
    const kb_value *target = buffer ? kb_scope_get(scope, buffer) : NULL;
    g_auto(GStrv) box = kb_scan_keyword(&at, "box") ? kb_scan_list(&at, '(') : NULL;
    g_auto(GStrv) swizzle = kb_scan_keyword(&at, "swizzle") ? kb_scan_list(&at, '(') : NULL;
    if (!target || target->kind != KB_POINTER || target->index < 0 || target->integer || !box ||
        !kb_scan_end(&at) || (swizzle && g_strv_length(swizzle) != 1))
        return kb_scan_fail(line->text, "NAME = BUFFER box(...) [swizzle(BYTES)]", error);

    kb_tensor_map map = {.directive = line, .buffer = target->index};
    int rank = kb_schedule_extent(schedule, map.buffer)->rank;
    if ((int)g_strv_length(box) != rank || rank < 1 || rank > KB_MAX_MAP_RANK)
        return kb_fail(error, KB_ERROR_INPUT,
                       "box() needs a size for each of the %d dimensions of %s, at most %d", rank,
                       buffer, KB_MAX_MAP_RANK);
    for (int axis = 0; axis < rank; axis++) {
        if (!kb_expr_integer(box[axis], scope, &map.box[axis], error))
            return false;
        if (map.box[axis] < 1 || map.box[axis] > 256)
            return kb_fail(error, KB_ERROR_INPUT, "box size `%s` must be from 1 to 256", box[axis]);
    }
    if (swizzle && !kb_expr_integer(swizzle[0], scope, &map.swizzle_bytes, error))
        return false;
    int64_t bytes = map.swizzle_bytes;
    if (bytes != 0 && bytes != 32 && bytes != 64 && bytes != 128)
        return kb_fail(error, KB_ERROR_INPUT, "swizzle() takes 0, 32, 64 or 128");
    kb_value value = {.kind = KB_TENSOR_MAP, .index = (int)schedule->tensor_maps->len};
    g_array_append_val(schedule->tensor_maps, map);
    kb_scope_set(scope, g_intern_string(name), value);
    return true;
}

static bool run_line(kb_schedule *schedule, const kb_directive *line, bool in_loop, kb_scope *scope,
                     GError **error)
{
    if (kb_directive_is(line, "let"))
        return !in_loop || read_let(line->text, scope, error);
    if (kb_directive_is(line, "tensormap"))
        return read_tensor_map(schedule, line, scope, error);
    if (!g_strv_contains((const char *const[]){"launch", "call", "zero", NULL}, line->keyword))
        return true;
    kb_step *step = NULL;
    if (!kb_step_read(schedule, line, scope, &step, error))
        return false;
    if (step)
        g_ptr_array_add(schedule->steps, step);
    return schedule->steps->len <= KB_MAX_STEPS ||
           kb_fail(error, KB_ERROR_INPUT, "a plan has at most %d steps", KB_MAX_STEPS);
}

static bool read_loop(const char *at, kb_scope *scope, const char **name, int64_t *low,
                      int64_t *high, GError **error)
{
    g_autofree char *counter = kb_scan_definition(&at, error);
    if (!counter)
        return false;
    *name = g_intern_string(counter);
    g_auto(GStrv) ends = g_strsplit(at, "..", 2);
    if (g_strv_length(ends) != 2)
        return kb_scan_fail(at, "LO..HI", error);
    if (kb_scope_get(scope, counter))
        return kb_fail(error, KB_ERROR_INPUT, "the name `%s` is already taken", counter);
    return kb_expr_integer(ends[0], scope, low, error) &&
           kb_expr_integer(ends[1], scope, high, error);
}

/* Runs the lines from `first` up to `end`. A loop's body is given with its `end` line, so that even
 * an empty one uses up `work_left`. */
static bool run_lines(kb_schedule *schedule, guint first, guint end, kb_scope *scope,
                      int *work_left, GError **error)
{
    const kb_plan *plan = schedule->plan;
    for (guint i = first; i < end; i++) {
        const kb_directive *line = plan->directives->pdata[i];
        if ((*work_left -= line_work(line)) < 0)
            return kb_fail(error, KB_ERROR_INPUT, "%s:%d: the loops run too many lines", plan->file,
                           line->line);
        if (!kb_directive_is(line, "repeat")) {
            if (!run_line(schedule, line, first > 0, scope, error))
                return kb_directive_blame(plan->file, line, error);
            continue;
        }
        const char *counter = NULL;
        int64_t low = 0, high = 0;
        if (!read_loop(line->text, scope, &counter, &low, &high, error))
            return kb_directive_blame(plan->file, line, error);
        guint last = kb_plan_loop_end(plan, i);
        *work_left -= copy_work(scope) + (int)(last - i);
        g_autoptr(kb_scope) inner = kb_scope_new(scope);
        for (int64_t value = low; value < high; value++) {
            kb_scope_set(inner, counter, kb_integer(value));
            if (!run_lines(schedule, i + 1, last + 1, inner, work_left, error))
                return false;
        }
        i = last;
    }
    return true;
}

kb_schedule *kb_plan_resolve(const kb_plan *plan, const kb_target *target,
                             const kb_setting *setting, GError **error)
{
    g_autoptr(kb_schedule) schedule = g_new0(kb_schedule, 1);
    schedule->plan = plan;
    schedule->shape = target->shape;
    schedule->scratch = g_array_new(false, true, sizeof(kb_extent));
    schedule->tensor_maps = g_array_new(false, false, sizeof(kb_tensor_map));
    schedule->steps = g_ptr_array_new_with_free_func(kb_step_free);

    g_autoptr(kb_scope) scope = scope_for(plan, target, setting);
    if (!read_values(plan, scope, error))
        return NULL;
    KB_EACH(kb_buffer, buffer, plan->scratch) {
        kb_extent extent;
        if (!kb_buffer_measure(buffer, scope, &extent, error)) {
            kb_directive_blame(plan->file, buffer->directive, error);
            return NULL;
        }
        g_array_append_val(schedule->scratch, extent);
    }
    int work_left = MAX_WORK;
    if (!run_lines(schedule, 0, plan->directives->len, scope, &work_left, error))
        return NULL;
    return g_steal_pointer(&schedule);
}
