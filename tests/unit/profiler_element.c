#include "profiler/cpu/cpu.h"
#include "profiler/problem/types.h"
#include "tests/unit/common_support.h"

#include <gsl/gsl_statistics_double.h>

static kb_format format_of(const char *name)
{
    return kb_type_find(name)->format;
}

/* From IEEE 754 and the OCP's 8-bit formats. `top` is what the code after the largest holds. */
static const struct format_case {
    const char *name;
    uint64_t one_code, largest_code;
    double smallest, largest, top;
} format_cases[] = {
    {"f16", 0x3C00, 0x7BFF, 0x1p-24, 65504, INFINITY},
    {"bf16", 0x3F80, 0x7F7F, 0x1p-133, 0x1.FEp127, INFINITY},
    {"f8e4m3", 0x38, 0x7E, 0x1p-9, 448, NAN},
    {"f8e5m2", 0x3C, 0x7B, 0x1p-16, 57344, INFINITY},
};

static void test_every_code(const void *data)
{
    const struct format_case *row = data;
    kb_format format = format_of(row->name);
    uint64_t sign = 1ULL << (format.size * 8 - 1);
    double value = 0, step = row->smallest;
    for (uint64_t code = 0; code <= row->largest_code; code++) {
        /* The spacing doubles with each exponent after the first. */
        if (code >> format.mantissa_bits > 1 && code % (1U << format.mantissa_bits) == 0)
            step *= 2;
        g_assert_cmpfloat(kb_decode(format, code), ==, value);
        g_assert_cmpfloat(kb_decode(format, code | sign), ==, -value);
        g_assert_cmphex(kb_encode(format, value), ==, code);
        g_assert_cmphex(kb_encode(format, -value), ==, code | sign);
        double tie = value + step / 2;
        uint64_t next = MIN(code + 1, row->largest_code);
        g_assert_cmphex(kb_encode(format, nextafter(tie, 0)), ==, code);
        g_assert_cmphex(kb_encode(format, tie), ==, code % 2 ? next : code);
        g_assert_cmphex(kb_encode(format, nextafter(tie, INFINITY)), ==, next);
        value += step;
    }
    g_assert_cmpfloat(kb_decode(format, row->one_code), ==, 1);
    g_assert_cmpfloat(kb_decode(format, row->largest_code), ==, row->largest);
    g_assert_cmphex(kb_encode(format, -1e300), ==, row->largest_code | sign);
    g_assert_cmpint(fpclassify(kb_decode(format, row->largest_code + 1)), ==, fpclassify(row->top));
    for (uint64_t code = row->largest_code + 2; code < sign; code++)
        g_assert_true(isnan(kb_decode(format, code)));
}

static void test_f32_agrees_with_the_compiler(void)
{
    kb_format format = format_of("f32");
    for (int round = 0; round < 100000; round++) {
        double value = ldexp(g_test_rand_double_range(-1, 1), g_test_rand_int_range(-155, 128));
        union {
            float value;
            uint32_t bits;
        } single = {(float)value};
        g_assert_cmphex(kb_encode(format, value), ==, single.bits);
        g_assert_cmpfloat(kb_decode(format, single.bits), ==, single.value);
    }
}

enum { ROWS = 16, ROW = 1000, COUNT = ROWS * ROW };

static const struct data_case {
    const char *name, *type;
    kb_distribution data;
    double mean, deviation;
} data_cases[] = {
    {"normal", "f32", {KB_NORMAL, KB_ANY_ORDER, 2, {3, 2}}, 3, 2},
    {"sorted-normal", "bf16", {KB_NORMAL, KB_SORTED, 2, {0, 1}}, 0, 1},
    {"unique-normal", "f32", {KB_NORMAL, KB_UNIQUE, 2, {-1, 4}}, -1, 4},
    /* A uniform law's deviation is its width over sqrt(12). */
    {"float-range", "f64", {KB_RANGE, KB_ANY_ORDER, 2, {-1, 5}}, 2, 1.732},
    /* Steps of 1/8, in which 1 takes half a step and 1.875 one and a half. */
    {"coarse-range", "f8e4m3", {KB_RANGE, KB_ANY_ORDER, 2, {1, 2}}, 1.492, 0.281},
    {"coarse-negative-range", "f8e4m3", {KB_RANGE, KB_ANY_ORDER, 2, {-2, -1}}, -1.508, 0.281},
    {"range-up-to-zero", "f16", {KB_RANGE, KB_ANY_ORDER, 2, {-0x1p-24, 0}}, -0x1p-24, 0},
    /* Its steps of 1/16 that are inside: 0.9375 takes all. */
    {"range-from-between-codes", "f8e4m3", {KB_RANGE, KB_ANY_ORDER, 2, {0.88, 1}}, 0.9375, 0},
    {"range-just-over-zero", "f16", {KB_RANGE, KB_ANY_ORDER, 2, {1e-10, 0x1p-23}}, 0x1p-24, 0},
    {"range-of-one-large-integer", "i64", {KB_RANGE, KB_ANY_ORDER, 2, {1e15, 1e15 + 1}}, 1e15, 0},
    /* Of n integers it is sqrt((n^2 - 1) / 12). */
    {"integer-range", "i8", {KB_RANGE, KB_ANY_ORDER, 2, {-3, 2}}, -1, 1.414},
    {"whole-type", "u8", {KB_RANGE, KB_SORTED, 2, {0, 256}}, 127.5, 73.9},
    {"permutation", "i32", {KB_RANGE, KB_UNIQUE, 2, {0, ROW}}, 499.5, 288.7},
    {"sparse-unique", "i64", {KB_RANGE, KB_UNIQUE, 2, {-3000, 3000}}, -0.5, 1732},
    {"values", "i16", {KB_VALUES, KB_ANY_ORDER, 3, {-5, 0, 8}}, 1, 5.354},
    {"offsets", "u32", {KB_OFFSETS, KB_ANY_ORDER, 1, {50000}}, 25000, 14434},
    {"offsets-with-empty-runs", "i64", {KB_OFFSETS, KB_ANY_ORDER, 1, {100}}, 49.5, 28.87},
};

/* Made in `parts` strided parts, as threads would. */
static double *draw(const struct data_case *row, uint64_t seed, uint64_t parts)
{
    g_autofree uint64_t *memory = g_new0(uint64_t, COUNT);
    kb_fill fill = {(uintptr_t)memory, COUNT, ROW, seed, format_of(row->type), row->data, 0, false};
    for (uint64_t part = 0; part < parts; part++)
        kb_fill_part(&fill, part, parts);
    double *values = g_new(double, COUNT);
    for (uint64_t i = 0; i < COUNT; i++)
        values[i] = kb_decode(fill.format, kb_load_bits(fill.address, i, fill.format.size));
    return values;
}

static void check_row(const kb_distribution *data, const double *values)
{
    const double *bounds = data->values;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_double_hash, g_double_equal);
    bool ascends = true;
    for (const double *at = values; at < values + ROW; at++) {
        ascends &= at == values || at[-1] <= *at;
        g_hash_table_add(seen, (void *)at);
        g_assert_true(data->law != KB_RANGE || (*at >= bounds[0] && *at < bounds[1]));
        g_assert_true(data->law != KB_VALUES || *at == bounds[0] || *at == bounds[1] ||
                      *at == bounds[2]);
    }
    if (g_hash_table_size(seen) > 1)
        g_assert_cmpint(ascends, ==, data->order == KB_SORTED || data->law == KB_OFFSETS);
    g_assert_true(data->order != KB_UNIQUE || g_hash_table_size(seen) == ROW);
    g_assert_true(data->law != KB_OFFSETS || (values[0] == 0 && values[ROW - 1] == bounds[0]));
}

static void test_data(const void *data)
{
    const struct data_case *row = data;
    uint64_t seed = (uint64_t)g_test_rand_int();
    g_autofree double *values = draw(row, seed, 1), *again = draw(row, seed, 7);
    g_autofree double *other = draw(row, seed + 1, 1);
    g_assert_cmpmem(values, COUNT * sizeof *values, again, COUNT * sizeof *values);
    bool differs = false;
    for (size_t i = 0; i < COUNT; i++)
        differs |= values[i] != other[i];
    g_assert_cmpint(differs, ==, row->deviation > 0);
    /* Six standard errors of the mean. */
    double margin = 6 * row->deviation / sqrt(COUNT) + 1e-12;
    g_assert_cmpfloat_with_epsilon(gsl_stats_mean(values, 1, COUNT), row->mean, margin);
    g_assert_cmpfloat_with_epsilon(gsl_stats_sd(values, 1, COUNT), row->deviation, margin);
    for (int start = 0; start < COUNT; start += ROW)
        check_row(&row->data, values + start);
}

/* With rtol 1/4 and atol 1. */
static const struct tally_case {
    const char *name;
    float actual;
    double expected;
    bool right;
    double worst;
} tally_cases[] = {
    {"at-the-bound-is-right", -11, -8, true, 1},
    {"past-the-bound-is-wrong", 2, 8, false, 2},
    {"nan-is-wrong-for-a-number", NAN, 8, false, 0},
    {"infinity-is-wrong-for-a-number", INFINITY, 1e300, false, 0},
    {"nan-is-right-for-nan", -NAN, NAN, true, 0},
    {"number-is-wrong-for-nan", 0, NAN, false, 0},
    {"infinity-is-right-for-itself", INFINITY, INFINITY, true, 0},
    {"sign-of-infinity-counts", -INFINITY, INFINITY, false, 0},
    {"number-is-wrong-for-infinity", 3e38F, INFINITY, false, 0},
};

static void test_tally(const void *data)
{
    const struct tally_case *row = data;
    kb_comparison job = {(uintptr_t)&row->actual, (uintptr_t)&row->expected, 1,    1,
                         format_of("f32"),        format_of("f64"),          0.25, 1};
    kb_tally tally = kb_tally_part(&job, 0, 1);
    g_assert_cmpuint(tally.wrong, ==, !row->right);
    g_assert_cmpfloat(tally.worst, ==, row->worst);

    float narrow[2] = {(float)row->expected};
    kb_comparison in_f32 = job;
    in_f32.expected = (uintptr_t)narrow;
    in_f32.expected_format = job.format;
    if (*narrow == row->expected || isnan(*narrow))
        g_assert_cmpuint(kb_tally_part(&in_f32, 0, 1).wrong, ==, !row->right);

    job.actual = 0;
    tally = kb_tally_part(&job, 0, 1);
    g_assert_cmpuint(tally.not_finite, ==, !isfinite(row->expected));
    g_assert_cmpfloat(tally.sum, ==, isfinite(row->expected) ? row->expected : 0);
}

static void test_large_integers_match_exactly(void)
{
    const int64_t actual[] = {INT64_MAX, INT64_MAX - 1}, expected[] = {INT64_MAX, INT64_MAX};
    kb_comparison job = {(uintptr_t)actual, (uintptr_t)expected, 2, 0,
                         format_of("i64"),  format_of("i64"),    0, 0};
    kb_tally tally = kb_tally_part(&job, 0, 1);
    g_assert_cmpuint(tally.wrong, ==, 1);
    g_assert_cmpuint(tally.first_wrong, ==, 1);
}

static void test_parts_add_up_to_the_whole(void)
{
    const int8_t expected[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, -9};
    const int8_t actual[] = {0, 2, 2, 99, 4, 0, 6, 99, 8, -9};
    kb_comparison job = {(uintptr_t)actual, (uintptr_t)expected, 10, 99,
                         format_of("i8"),   format_of("i8"),     0,  2};
    kb_comparison sums = job;
    sums.actual = 0;
    const kb_tally whole = {.wrong = 3,
                            .unwritten = 2,
                            .first_wrong = 3,
                            .last_wrong = 7,
                            .sum = 27,
                            .sum_of_squares = 285,
                            .worst = 48,
                            .largest_error = 96};
    for (uint64_t stride = 1; stride <= 12; stride++) {
        kb_tally total = {0};
        uint64_t first = (uint64_t)g_test_rand_int_range(0, 12);
        for (uint64_t i = 0; i < stride; i++) {
            kb_tally part = kb_tally_part(&job, (first + i) % stride, stride);
            kb_tally_add(&total, &part);
            part = kb_tally_part(&sums, (first + i) % stride, stride);
            kb_tally_add(&total, &part);
        }
        g_assert_cmpmem(&total, sizeof total, &whole, sizeof whole);
    }
}

static void test_threads_give_what_one_pass_does(void)
{
    uint64_t count = (uint64_t)g_test_rand_int_range(1 << 18, 1 << 19);
    g_autofree float *shared = g_new0(float, count), *alone = g_new0(float, count);
    kb_fill fill = {(uintptr_t)shared,
                    count,
                    count,
                    7,
                    format_of("f32"),
                    .distribution = {.law = KB_NORMAL, .values = {0, 1}}};
    g_assert_true(kb_cpu_device.fill(&fill, NULL));
    fill.address = (uintptr_t)alone;
    kb_fill_part(&fill, 0, 1);
    g_assert_cmpmem(shared, count * sizeof(float), alone, count * sizeof(float));

    shared[3] = shared[count / 2] = shared[count - 1] = NAN;
    kb_comparison job = {(uintptr_t)shared, (uintptr_t)alone, count, 0,
                         fill.format,       fill.format,      0,     1};
    kb_tally found, wanted = {.wrong = 3, .first_wrong = 3, .last_wrong = count - 1};
    g_assert_true(kb_cpu_device.tally(&job, &found, NULL));
    g_assert_cmpmem(&found, sizeof found, &wanted, sizeof wanted);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_CASES("/every-code/", format_cases, test_every_code);
    ADD_CASES("/data/", data_cases, test_data);
    ADD_CASES("/tally/", tally_cases, test_tally);
    g_test_add_func("/f32-agrees-with-the-compiler", test_f32_agrees_with_the_compiler);
    g_test_add_func("/large-integers-match-exactly", test_large_integers_match_exactly);
    g_test_add_func("/parts-add-up-to-the-whole", test_parts_add_up_to_the_whole);
    g_test_add_func("/threads-give-what-one-pass-does", test_threads_give_what_one_pass_does);
    return g_test_run();
}
