#include "common/each.h"
#include "profiler/judge/roles.h"
#include "profiler/judge/vet.h"
#include "profiler/source/code.h"

enum {
    /* Each trial on the device may cost a compile and a crash. */
    MOST_TRIALS = 32,
    LARGEST_STEP = 4096,
    /* An inner size beyond this is a flat array, where a shorter one shows the same faults. */
    LONGEST_ROW = 1 << 17,
};

#define PLAIN (1U << KB_PLAIN)
#define SCALED (1U << KB_SCALED)

/* Inner sizes are those of a buffer's last dimension, by which kernels choose their fast paths. */
static const struct recipe {
    int64_t outer, inner;
    double inner_share; /* Of the first case's size, where `inner` is 0. */
    int64_t inner_step;
    /* The data that it gets. With 0 it stands in for a `check` line, and gets all. */
    unsigned variants;
} recipes[] = {
    {1100, 1003, 0, 1, 0},           /* Odd, and past a block of threads. */
    {3, 3, 0, 1, 0},                 /* Less than a warp. */
    {401, 3, 0, 1, SCALED},          /* Many short rows, where one element more or less matters. */
    {5, 1025, 0, 1, PLAIN},          /* One past any tile. */
    {7, 122, 0, 2, PLAIN},           /* Pairs, but not fours. */
    {31, 256, 0, 256, PLAIN},        /* Short whole rows, which end right at the gap. */
    {37, 0, 0.6, 8, PLAIN | SCALED}, /* Rows fit for wide loads, ending in mid-tile. */
    {1, 0, 0.999, 16, PLAIN},        /* One row, a little short of the case's. */
    {131, 0, 1, 1, PLAIN},           /* The case's rows, but not a whole tile of them. */
};

typedef struct {
    kb_stage *stage;
    const kb_shape *model; /* The first case. */
    int64_t *steps;        /* What each size must be a multiple of; 0 if it must not change. */
    int trials_left;
    GError *machine_error;
} search;

static int64_t size_in(const kb_shape *shape, const char *name)
{
    return kb_scope_get(shape->scope, name)->integer;
}

/* The user's own checks show what may vary: sizes keep the alignment that all given shapes share.
 */
static int64_t first_step(const kb_problem *problem, const char *name)
{
    if (problem->shapes->len == problem->case_count)
        return 1;
    int64_t bits = 0;
    bool varies = false;
    KB_EACH(kb_shape, shape, problem->shapes) {
        bits |= size_in(shape, name);
        varies |= size_in(shape, name) != size_in(problem->shapes->pdata[0], name);
    }
    return varies && bits > 0 ? bits & -bits : 0;
}

static bool is_inner(const kb_problem *problem, const char *name)
{
    bool inner = false;
    KB_EACH(kb_buffer, buffer, problem->buffers) {
        guint rank = g_strv_length(buffer->dims);
        /* A vector beside a matrix, such as a sum for each row, says nothing. */
        KB_EACH(kb_buffer, other, problem->buffers)
            rank = rank == 1 && g_strv_length(other->dims) > 1 ? 0 : rank;
        inner |= rank && kb_code_has_name(buffer->dims[rank - 1], name, "");
    }
    return inner;
}

/* An odd multiple of the step, near what the recipe wants and below the case's size. */
static int64_t size_for(const search *state, const struct recipe *recipe, guint index, bool spread)
{
    const char *name = state->model->names->pdata[index];
    int64_t size = size_in(state->model, name), step = state->steps[index], wanted = recipe->outer;
    if (!step || size < 2)
        return size;
    if (is_inner(state->stage->problem, name)) {
        if (recipe->inner_share == 1)
            return size;
        step = MAX(step, recipe->inner_step);
        spread &= !recipe->variants || !recipe->inner;
        wanted = recipe->inner ? recipe->inner
                               : (int64_t)(recipe->inner_share * (double)MIN(size, LONGEST_ROW));
    }
    /* Sizes differ, so that a kernel which confuses two of them fails. */
    int64_t multiples = MIN(wanted / step + (spread ? 2 * index : 0), (size - 1) / step);
    multiples = MAX(multiples - (multiples % 2 == 0), 1);
    return multiples * step < size ? multiples * step : size;
}

static bool reference_allows(search *state, kb_shape *shape)
{
    kb_stage *stage = state->stage;
    g_autoptr(GError) cause = NULL;
    g_ptr_array_add(stage->shapes, shape);
    bool allowed = kb_roles_build(stage, &cause);
    if (allowed) {
        KB_HOLD(stage->machine);
        /* A stray read meets poison, and shows as NaN. */
        allowed = kb_vet_shape(stage, shape, &cause) && kb_stage_expects_finite(stage);
    }
    g_ptr_array_remove(stage->shapes, shape);
    if (cause && kb_error_code_of(cause) == KB_ERROR_MACHINE && !state->machine_error)
        state->machine_error = g_steal_pointer(&cause);
    return allowed;
}

/* The recipe's shape if the problem allows it, else NULL. With `only` of 0 or more, the other sizes
 * stay the case's. `*known` says that the stage has it already. */
static kb_shape *try_shape(search *state, const struct recipe *recipe, int only, bool spread,
                           bool *known)
{
    g_autoptr(GString) text = g_string_new(NULL);
    KB_EACH(char, name, state->model->names) {
        bool changes = only < 0 || only == (int)name_index;
        g_string_append_printf(text, "%s=%" G_GINT64_FORMAT " ", name,
                               changes ? size_for(state, recipe, name_index, spread)
                                       : size_in(state->model, name));
    }
    g_string_append(text, state->model->data->str);
    kb_shape *shape = kb_shape_new(state->stage->problem, state->model->directive, text->str, NULL);
    *known = false;
    KB_EACH(kb_shape, other, state->stage->shapes)
        *known |= shape && strcmp(other->condition, shape->condition) == 0;
    if (shape && (*known || state->trials_left-- <= 0 || !reference_allows(state, shape)))
        g_clear_pointer(&shape, kb_shape_free);
    return shape;
}

/* Whether the stage now has the recipe's shape. */
static bool add_shape(search *state, const struct recipe *recipe)
{
    bool known = false;
    kb_shape *shape = try_shape(state, recipe, -1, true, &known);
    if (!shape && !known && state->model->names->len > 1)
        shape = try_shape(state, recipe, -1, false, &known);
    if (shape) {
        shape->variants = recipe->variants;
        g_ptr_array_add(state->stage->derived, shape);
        g_ptr_array_add(state->stage->shapes, shape);
    }
    return shape || known;
}

/* Finds, one size at a time, the finest step that `assume` and the reference put up with. */
static void learn_steps(search *state, const struct recipe *recipe)
{
    for (guint i = 0; i < state->model->names->len; i++) {
        int64_t *step = &state->steps[i];
        for (bool known = false; *step;
             *step = *step < LARGEST_STEP ? *step * (*step < 8 ? 2 : 4) : 0) {
            kb_shape *shape = try_shape(state, recipe, (int)i, true, &known);
            bool settled = shape || known;
            g_clear_pointer(&shape, kb_shape_free);
            if (settled)
                break;
        }
    }
}

bool kb_vet_derive_shapes(kb_stage *stage, GError **error)
{
    const kb_problem *problem = stage->problem;
    const kb_shape *model = stage->shapes->pdata[0];
    g_autofree int64_t *steps = g_new(int64_t, model->names->len);
    KB_EACH(char, name, model->names)
        steps[name_index] = first_step(problem, name);
    search state = {stage, model, steps, MOST_TRIALS, NULL};
    bool learned = false;
    for (const struct recipe *recipe = recipes; recipe < recipes + G_N_ELEMENTS(recipes);
         recipe++) {
        if ((!recipe->variants && problem->shapes->len > problem->case_count) ||
            add_shape(&state, recipe) || learned)
            continue;
        learn_steps(&state, recipe);
        learned = true;
        add_shape(&state, recipe);
    }
    if (state.machine_error)
        g_propagate_error(error, state.machine_error);
    return !state.machine_error && kb_roles_build(stage, error);
}
