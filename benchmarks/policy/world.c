#include "benchmarks/policy/world.h"

#include "common/ini.h"
#include "common/text.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <string.h>

enum { TILING, VECTORIZATION, FUSION, PIPELINE, REORDERING, LAYOUT };
static const char *const parts[SIM_PARTS] = {"tiling",   "vectorization", "fusion",
                                             "pipeline", "reordering",    "layout"};

/* Percent of peak, for the unit that limits a kernel at its floor. */
#define FULL_LOAD 88.0

#define KEY(name, field, high)                                                                     \
    {                                                                                              \
        name, offsetof(sim_world, field), high                                                     \
    }

static bool read_key(void *world, G_GNUC_UNUSED const char *section, const char *name,
                     const char *value, GError **error)
{
    static const struct {
        const char *name;
        size_t offset;
        double high;
    } keys[] = {KEY("gap", gap, 10),
                KEY("gap-spread", gap_spread, 3),
                KEY("evenness", evenness, 100),
                KEY("habit", habit, 5),
                KEY("design", design, 1),
                KEY("compute-bound", compute_bound, 1),
                KEY("own", own, 1),
                KEY("others", others, 1),
                KEY("scatter", scatter, 1),
                KEY("blunder", blunder, 1),
                KEY("failure", failure, 1),
                KEY("repair", repair, 1),
                KEY("redesign-failure", redesign_failure, 1),
                KEY("restart", restart, 1),
                KEY("noise", noise, 0.2)};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (strcmp(keys[i].name, name) == 0)
            return kb_ini_number(name, value, 0, keys[i].high,
                                 (double *)((char *)world + keys[i].offset), error);
    }
    return kb_fail(error, KB_ERROR_INPUT, "a world has no key `%s`", name);
}

bool sim_world_read(const char *path, sim_world *world, GError **error)
{
    *world = (sim_world){.evenness = 1};
    g_autofree char *text = kb_text_read(path, error);
    return text && kb_ini_parse(path, text, read_key, world, error) &&
           (world->evenness > 0 ||
            kb_fail(error, KB_ERROR_INPUT, "%s: evenness must be over 0", path));
}

static void draw_resources(sim_kernel *kernel, gsl_rng *random)
{
    kernel->registers = gsl_ran_flat(random, 24, 168);
    kernel->shared_bytes = gsl_ran_flat(random, 0, 100e3);
    kernel->block_size = 128 << gsl_rng_uniform_int(random, 4);
}

sim_problem sim_problem_draw(const sim_world *world, const int *habits, gsl_rng *random)
{
    sim_problem problem = {world, .compute_bound = gsl_ran_bernoulli(random, world->compute_bound)};
    double gap = world->gap * exp(gsl_ran_gaussian(random, world->gap_spread));
    double weights[SIM_PARTS], *waste = problem.start.waste;
    for (int i = 0; i < SIM_PARTS; i++)
        weights[i] = world->evenness * exp(-world->habit * habits[i]);
    gsl_ran_dirichlet(random, SIM_PARTS, weights, waste);
    for (int i = 0; i < SIM_PARTS; i++)
        waste[i] *= gap * (1 - world->design);
    problem.start.design = gap * world->design;
    draw_resources(&problem.start, random);
    return problem;
}

/* From 0 to 1, with this mean. */
static double draw_share(gsl_rng *random, double mean)
{
    return mean <= 0 || mean >= 1 ? mean : gsl_ran_beta(random, 3 * mean, 3 * (1 - mean));
}

static size_t part_of(const char *strategy, gsl_rng *random)
{
    for (size_t i = 0; i < SIM_PARTS; i++) {
        if (strcmp(parts[i], strategy) == 0)
            return i;
    }
    return gsl_rng_uniform_int(random, SIM_PARTS);
}

bool sim_rewrite(const sim_problem *problem, const sim_kernel *parent, const char *strategy,
                 bool is_repair, gsl_rng *random, sim_kernel *child)
{
    const sim_world *world = problem->world;
    bool starts_over = strcmp(strategy, "redesign") == 0;
    size_t aim = part_of(strategy, random);
    *child = *parent;
    for (size_t i = 0; i < SIM_PARTS; i++) {
        if (starts_over)
            child->waste[i] = problem->start.waste[i] * draw_share(random, world->restart);
        else
            child->waste[i] *= 1 - draw_share(random, i == aim ? world->own : world->others);
    }
    if (starts_over)
        child->design = problem->start.design * gsl_ran_flat(random, 0, 1.2);
    if (starts_over || gsl_ran_bernoulli(random, 0.3))
        draw_resources(child, random);
    double harm = fabs(gsl_ran_gaussian(random, world->scatter));
    harm += gsl_ran_bernoulli(random, world->blunder) * gsl_ran_exponential(random, 0.4);
    child->waste[gsl_rng_uniform_int(random, SIM_PARTS)] += harm;
    return !gsl_ran_bernoulli(random, is_repair     ? 1 - world->repair
                                      : starts_over ? world->redesign_failure
                                                    : world->failure);
}

static double slowdown_of(const sim_kernel *kernel)
{
    double waste = kernel->design;
    for (int i = 0; i < SIM_PARTS; i++)
        waste += kernel->waste[i];
    return exp(waste);
}

double sim_speedup(const sim_problem *problem, const sim_kernel *kernel)
{
    return slowdown_of(&problem->start) / slowdown_of(kernel);
}

cJSON *sim_verdict(const sim_problem *problem, const sim_kernel *kernel, gsl_rng *random)
{
    double noise = problem->world->noise, error = exp(gsl_ran_gaussian(random, noise));
    double speedup = sim_speedup(problem, kernel) * error;
    cJSON *verdict = cJSON_CreateObject(), *figures = cJSON_CreateObject();
    cJSON_AddStringToObject(verdict, "verdict", "ok");
    cJSON_AddNumberToObject(verdict, "speedup", speedup);
    cJSON_AddNumberToObject(verdict, "speedup_low", speedup * exp(-1.96 * noise));
    cJSON_AddItemToArray(cJSON_AddArrayToObject(verdict, "cases"), figures);
    cJSON_AddNumberToObject(figures, "time_us", slowdown_of(kernel) / error);
    cJSON_AddNumberToObject(figures, "floor_us", 1);
    cJSON_AddNumberToObject(figures, "registers", kernel->registers);
    cJSON_AddNumberToObject(figures, "shared_bytes", kernel->shared_bytes);
    cJSON_AddNumberToObject(figures, "block_size", kernel->block_size);
    return verdict;
}

/* A load is work done over time taken, so needless bytes and instructions raise it. */
cJSON *sim_signature(const sim_problem *problem, const sim_kernel *kernel, gsl_rng *random)
{
    const double *waste = kernel->waste;
    double useful = FULL_LOAD / slowdown_of(kernel), traffic = exp(waste[FUSION]);
    double memory = problem->compute_bound ? 0.3 : 1, arithmetic = problem->compute_bound ? 1 : 0.3;
    const struct {
        const char *unit;
        double load;
    } loads[] = {{"dram", memory * traffic},
                 {"l2", 0.92 * memory * traffic * exp(waste[TILING])},
                 {"sm", arithmetic * exp(waste[REORDERING] + waste[VECTORIZATION])}};
    cJSON *signature = cJSON_CreateObject();
    for (size_t i = 0; i < G_N_ELEMENTS(loads); i++)
        cJSON_AddNumberToObject(signature, loads[i].unit,
                                useful * loads[i].load * exp(gsl_ran_gaussian(random, 0.03)));
    cJSON_AddNumberToObject(signature, "traffic_ratio", traffic);
    return signature;
}
