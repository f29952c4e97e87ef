/* A SIMULATION that compares policies. It runs no model and no kernel: see world.h. */
#include "agent/search/frontier.h"
#include "benchmarks/policy/play.h"
#include "profiler/data/element.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_randist.h>
#include <gsl/gsl_statistics_double.h>
#include <stdio.h>

/* A user's runs share habits and priors, so the user is the unit of the intervals. */
enum { RUNS_A_USER = 20 };
enum { HALFWAY, END, CALLS, FIGURES };

static int users = 20, width = 4, seed = 1;

/* NAME, then any number of `,KEY=VALUE`. */
static kb_policy *policy_from(const char *description, GError **error)
{
    g_auto(GStrv) words = g_strsplit(description, ",", -1);
    g_autoptr(GHashTable) method = kb_method_gather(*words ? *words : "", error);
    if (!method)
        return NULL;
    for (GStrv word = words + 1; *word; word++) {
        g_auto(GStrv) pair = g_strsplit(*word, "=", 2);
        kb_method_set(method, *pair ? *pair : "", *pair && pair[1] ? pair[1] : "");
    }
    g_autoptr(kb_policy) policy = kb_policy_parse(method, error);
    if (!policy || (policy->rewrites && policy->choice != KB_BY_MODEL))
        return g_steal_pointer(&policy);
    g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                "%s: neither knobs nor a model's own choices are simulated", description);
    return NULL;
}

/* For each user, the means of FIGURES; speed-ups as logs. Every policy meets the same problems. */
static double *play_all(const sim_world *world, kb_policy *policy)
{
    double *means = g_new0(double, (size_t)users *FIGURES);
    g_autoptr(gsl_rng) random = gsl_rng_alloc(gsl_rng_mt19937);
    gsl_rng_set(random, kb_mix((uint64_t)seed, 0));
    for (double *row = means; row < means + (size_t)users * FIGURES; row += FIGURES) {
        int habits[SIM_PARTS] = {0, 1, 2, 3, 4, 5};
        gsl_ran_shuffle(random, habits, SIM_PARTS, sizeof *habits);
        g_autoptr(cJSON) lessons = cJSON_CreateObject();
        for (int i = 0; i < RUNS_A_USER; i++) {
            sim_problem problem = sim_problem_draw(world, habits, random);
            sim_outcome outcome = sim_play(&problem, policy, width, lessons, gsl_rng_get(random));
            row[HALFWAY] += log(outcome.halfway) / RUNS_A_USER;
            row[END] += log(outcome.end) / RUNS_A_USER;
            row[CALLS] += (double)outcome.calls / RUNS_A_USER;
        }
    }
    return means;
}

/* The ratio of two columns' geometric means, with its paired 95% interval. */
static void print_ratio(const double *column, const double *control)
{
    size_t count = (size_t)users;
    g_autofree double *differences = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        differences[i] = column[i * FIGURES] - control[i * FIGURES];
    double mean = gsl_stats_mean(differences, 1, count);
    double margin =
        gsl_cdf_tdist_Pinv(0.975, users - 1) * gsl_stats_sd(differences, 1, count) / sqrt(users);
    printf("  %5.3f (%5.3f-%5.3f)", exp(mean), exp(mean - margin), exp(mean + margin));
}

static bool compare(const char *path, GStrv policies, GError **error)
{
    sim_world world;
    if (!sim_world_read(path, &world, error))
        return false;
    printf("SIMULATION of %s: %d runs a policy, width %d, seed %d\n"
           "Speed-ups after 10 and 20 calls, and their ratios to the first policy's (95%%).\n"
           "%6s %6s %5s  %-19s  %-19s  %-19s  policy\n",
           path, users * RUNS_A_USER, width, seed, "10", "20", "calls", "10 over 10", "20 over 20",
           "10 over 20");
    g_autofree double *control = NULL;
    for (GStrv name = policies; *name; name++) {
        g_autoptr(kb_policy) policy = policy_from(*name, error);
        if (!policy)
            return false;
        g_autofree double *means = play_all(&world, policy);
        control = control ? control : g_memdup2(means, sizeof *means * (size_t)users * FIGURES);
        printf("%6.3f %6.3f %5.1f", exp(gsl_stats_mean(means + HALFWAY, FIGURES, (size_t)users)),
               exp(gsl_stats_mean(means + END, FIGURES, (size_t)users)),
               gsl_stats_mean(means + CALLS, FIGURES, (size_t)users));
        print_ratio(means + HALFWAY, control + HALFWAY);
        print_ratio(means + END, control + END);
        print_ratio(means + HALFWAY, control + END);
        printf("  %s\n", *name);
    }
    return true;
}

int main(int argc, char **argv)
{
    g_auto(GStrv) policies = NULL;
    const GOptionEntry entries[] = {
        {"policy", 'p', 0, G_OPTION_ARG_STRING_ARRAY, &policies,
         "A policy to compare; the first is the control", "NAME[,KEY=VALUE...]"},
        {"users", 0, 0, G_OPTION_ARG_INT, &users, "Simulated users, of 20 runs each (20)", "N"},
        {"width", 0, 0, G_OPTION_ARG_INT, &width, "Requests in flight, for every policy (4)", "N"},
        {"seed", 0, 0, G_OPTION_ARG_INT, &seed, "Seed of the problems and the replies (1)", "N"},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("WORLD.ini...");
    g_option_context_set_summary(options,
                                 "Compares policies in a SIMULATION, with no model or kernel.");
    g_option_context_add_main_entries(options, entries, NULL);
    g_autoptr(GError) error = NULL;
    bool good = g_option_context_parse(options, &argc, &argv, &error) &&
                ((policies && argc > 1 && users > 1 && width > 0) ||
                 kb_fail(&error, KB_ERROR_INPUT,
                         "give a world, a --policy, 2 or more --users and a --width over 0"));
    for (int i = 1; good && i < argc; i++)
        good = compare(argv[i], policies, &error);
    if (!good)
        g_printerr("kband-simulate: %s\n", error->message);
    return good ? 0 : 2;
}
