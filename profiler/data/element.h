#pragma once

/* How elements are drawn, stored and compared. This one text is compiled as C for the CPU and as
 * CUDA for the GPU, so that both judge by the same rule. */

#ifdef __CUDACC_RTC__
#define KB_SHARED static __device__ __forceinline__
#define KB_UNROLL _Pragma("unroll")
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#define KB_SHARED static inline __attribute__((always_inline))
#define KB_UNROLL _Pragma("GCC unroll 4")
#endif

typedef enum { KB_FLOAT, KB_SIGNED, KB_UNSIGNED, KB_BOOL } kb_number_kind;

typedef struct {
    kb_number_kind kind;
    int size;
    int mantissa_bits;
} kb_format;

typedef enum { KB_NORMAL, KB_RANGE, KB_VALUES, KB_OFFSETS } kb_law;

/* The order within each row, a row being the last dimension. */
typedef enum { KB_ANY_ORDER, KB_SORTED, KB_UNIQUE } kb_order;

enum { KB_MAX_VALUES = 32 };

typedef struct {
    kb_law law;
    kb_order order;
    int value_count;
    double values[KB_MAX_VALUES]; /* The law's arguments. */
} kb_distribution;

typedef struct {
    uint64_t address, count, row_length, seed;
    kb_format format;
    kb_distribution distribution;
    /* Over 0, each f32 or f64 value moves up or down by about its last bit. Each number up to 63
     * gives other directions. */
    int nudge;
    bool coarse; /* The nudge also moves 16-bit values, and f32 ones by the last bit of TF32. */
} kb_fill;

typedef struct {
    uint64_t actual, expected; /* Addresses. With no `actual`, `expected` is summed up instead. */
    uint64_t count, poison_bits;
    kb_format format, expected_format;
    double rtol, atol;
} kb_comparison;

typedef struct {
    uint64_t wrong, unwritten, first_wrong, last_wrong; /* The indices hold only if any is wrong. */
    uint64_t not_finite;                                /* This and the sums are of `expected`. */
    double sum, sum_of_squares;
    double worst;         /* The largest finite error, in tolerances. */
    double largest_error; /* The same, as a plain difference. */
} kb_tally;

KB_SHARED uint64_t kb_mix(uint64_t seed, uint64_t counter)
{
    uint64_t z = seed + (counter + 1) * 0x9E3779B97F4A7C15ULL;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
    return z ^ (z >> 31);
}

KB_SHARED uint64_t kb_load_bits(uint64_t address, uint64_t index, int size)
{
    return size == 1   ? ((const uint8_t *)address)[index]
           : size == 2 ? ((const uint16_t *)address)[index]
           : size == 4 ? ((const uint32_t *)address)[index]
                       : ((const uint64_t *)address)[index];
}

KB_SHARED void kb_store_bits(uint64_t address, uint64_t index, int size, uint64_t bits)
{
    if (size == 1)
        ((uint8_t *)address)[index] = (uint8_t)bits;
    else if (size == 2)
        ((uint16_t *)address)[index] = (uint16_t)bits;
    else if (size == 4)
        ((uint32_t *)address)[index] = (uint32_t)bits;
    else
        ((uint64_t *)address)[index] = bits;
}

KB_SHARED double kb_bits_as_double(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

KB_SHARED uint64_t kb_double_as_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

KB_SHARED double kb_power_of_two(int exponent)
{
    return kb_bits_as_double((uint64_t)(1023 + exponent) << 52);
}

KB_SHARED int kb_exponent_bias(kb_format format)
{
    return (1 << (format.size * 8 - 2 - format.mantissa_bits)) - 1;
}

/* The first code, sign aside, that is not a finite number. f8e4m3 has one NaN and no infinity. */
KB_SHARED uint64_t kb_first_special(kb_format format)
{
    uint64_t sign = 1ULL << (format.size * 8 - 1);
    return format.mantissa_bits == 3 ? sign - 1 : sign - (1ULL << format.mantissa_bits);
}

KB_SHARED double kb_decode(kb_format format, uint64_t bits)
{
    uint64_t sign = 1ULL << (format.size * 8 - 1);
    if (format.kind == KB_SIGNED)
        return (double)(int64_t)((bits ^ sign) - sign);
    if (format.kind != KB_FLOAT)
        return (double)bits;
    if (format.size == 8)
        return kb_bits_as_double(bits);
    if (format.size == 4) {
        float single;
        uint32_t word = (uint32_t)bits;
        memcpy(&single, &word, sizeof single);
        return single;
    }

    uint64_t code = bits & (sign - 1), special = kb_first_special(format);
    int bias = kb_exponent_bias(format), shift = 52 - format.mantissa_bits;
    double size = kb_bits_as_double((code << shift) + ((uint64_t)(1023 - bias) << 52));
    if (code >= special)
        size = code == special && format.mantissa_bits != 3 ? (double)INFINITY : (double)NAN;
    else if (code >> format.mantissa_bits == 0)
        size = (double)(int)code * kb_power_of_two(1 - bias - format.mantissa_bits);
    return kb_bits_as_double(kb_double_as_bits(size) | (bits & sign) << (64 - format.size * 8));
}

/* Takes a finite value. Floats round to nearest and saturate; integers round down. */
KB_SHARED uint64_t kb_encode(kb_format format, double value)
{
    if (format.kind != KB_FLOAT)
        return value < 0 ? (uint64_t)(int64_t)floor(value) : (uint64_t)value;
    if (format.size == 8)
        return kb_double_as_bits(value);

    int bias = kb_exponent_bias(format), shift = 52 - format.mantissa_bits;
    double size = fabs(value);
    uint64_t code = kb_double_as_bits(size) - ((uint64_t)(1023 - bias) << 52);
    if (size < kb_power_of_two(1 - bias))
        code = (uint64_t)rint(size * kb_power_of_two(bias - 1 + format.mantissa_bits));
    else
        code = (code + (1ULL << (shift - 1)) - 1 + (code >> shift & 1)) >> shift;
    if (code >= kb_first_special(format))
        code = kb_first_special(format) - 1;
    return code | (kb_double_as_bits(value) >> 63) << (format.size * 8 - 1);
}

/* A keyed permutation of [0, count): invertible steps on a power of two, repeated until the value
 * is back in range. */
KB_SHARED uint64_t kb_permute(uint64_t key, uint64_t index, uint64_t count)
{
    int bits = 2;
    while (bits < 63 && (1ULL << bits) < count)
        bits++;
    do {
        for (int round = 0; round < 4; round++) {
            uint64_t constant = kb_mix(key, (uint64_t)round);
            index = (index * (constant | 1) + (constant >> 32)) & ((1ULL << bits) - 1);
            index ^= index >> bits / 2;
        }
    } while (index >= count);
    return index;
}

KB_SHARED double kb_draw(const kb_fill *fill, uint64_t index)
{
    const kb_distribution *data = &fill->distribution;
    const double first = data->values[0], second = data->values[1];
    const double length = (double)fill->row_length;
    uint64_t random = kb_mix(fill->seed, index);
    double unit = ((double)(int64_t)(random >> 12) + 0.5) * kb_power_of_two(-52);

    if (data->law == KB_OFFSETS) {
        double column = (double)(index % fill->row_length);
        if (column == 0 || column == length - 1)
            return column == 0 ? 0 : first;
        return (column + unit - 0.5) * first / (length - 1);
    }
    if (data->order == KB_SORTED) {
        unit = ((double)(index % fill->row_length) + unit) / length;
    } else if (data->order == KB_UNIQUE) {
        double ranks = fill->format.kind == KB_FLOAT ? length : second - first;
        uint64_t key = kb_mix(~fill->seed, index / fill->row_length);
        unit = ((double)kb_permute(key, index % fill->row_length, (uint64_t)ranks) + 0.5) / ranks;
    }

    if (data->law == KB_VALUES)
        return data->values[(int)(unit * data->value_count)];
    if (data->law == KB_RANGE)
        return first + unit * (second - first);
    /* Ordered rows need a quantile function; the logistic one is close to the normal's. */
    if (data->order != KB_ANY_ORDER)
        return first + second * 0.55 * log(unit / (1 - unit));
    float radius = sqrtf(-2 * logf((float)(int)((random >> 40) + 1) / (1 << 24)));
    float angle = (float)(int)(random & 0xFFFFFF) * (6.2831853F / (1 << 24));
    /* The last term fills the low bits that single precision leaves empty. */
    return first + second * ((double)(radius * cosf(angle)) + (unit - 0.5) * 1e-7);
}

KB_SHARED uint64_t kb_draw_bits(const kb_fill *fill, uint64_t index)
{
    double value = kb_draw(fill, index);
    if (fill->nudge && fill->format.kind == KB_FLOAT &&
        fill->format.size >= (fill->coarse ? 2 : 4)) {
        int kept_bits = fill->coarse && fill->format.size == 4 ? 10 : fill->format.mantissa_bits;
        double step = value * kb_power_of_two(-kept_bits);
        value += kb_mix(~fill->seed, index) >> fill->nudge & 1 ? step : -step;
    }
    uint64_t bits = kb_encode(fill->format, value);
    if (fill->distribution.law != KB_RANGE)
        return bits;
    /* Rounding must not leave the range. A float's code grows with its size, whatever its sign. */
    double low = fill->distribution.values[0], high = fill->distribution.values[1];
    if (fill->format.kind != KB_FLOAT)
        return value < high ? bits : bits - 1;
    uint64_t sign = 1ULL << (fill->format.size * 8 - 1);
    double stored = kb_decode(fill->format, bits);
    if (stored >= high)
        return stored > 0 ? bits - 1 : (bits | sign) + 1;
    if (stored < low)
        return stored < 0 ? bits - 1 : (bits & ~sign) + 1;
    return bits;
}

KB_SHARED void kb_fill_part(const kb_fill *fill, uint64_t start, uint64_t stride)
{
    for (uint64_t i = start; i < fill->count; i += stride)
        kb_store_bits(fill->address, i, fill->format.size, kb_draw_bits(fill, i));
}

KB_SHARED void kb_tally_add(kb_tally *total, const kb_tally *part)
{
    if (part->wrong && (!total->wrong || part->first_wrong < total->first_wrong))
        total->first_wrong = part->first_wrong;
    if (part->last_wrong > total->last_wrong)
        total->last_wrong = part->last_wrong;
    if (part->worst > total->worst)
        total->worst = part->worst;
    if (part->largest_error > total->largest_error)
        total->largest_error = part->largest_error;
    total->wrong += part->wrong;
    total->unwritten += part->unwritten;
    total->not_finite += part->not_finite;
    total->sum += part->sum;
    total->sum_of_squares += part->sum_of_squares;
}

KB_SHARED void kb_tally_element(const kb_comparison *job, uint64_t index, uint64_t bits,
                                uint64_t expected_bits, kb_tally *tally)
{
    double expected = kb_decode(job->expected_format, expected_bits);
    bool finite = fabs(expected) < (double)INFINITY;
    if (!job->actual) {
        tally->not_finite += !finite;
        tally->sum += finite ? expected : 0;
        tally->sum_of_squares += finite ? expected * expected : 0;
        return;
    }
    double actual = kb_decode(job->format, bits), error = fabs(actual - expected);
    double allowed = job->rtol * fabs(expected) + job->atol;
    /* Written so that NaN is right only against NaN. */
    bool right = job->format.kind != KB_FLOAT && allowed == 0 ? bits == expected_bits
                 : finite                                     ? error <= allowed
                          : actual == expected || (isnan(actual) && isnan(expected));
    if (error > tally->worst * allowed && allowed > 0 && error < (double)INFINITY)
        tally->worst = error / allowed;
    if (error > tally->largest_error && error < (double)INFINITY)
        tally->largest_error = error;
    if (!right) {
        tally->first_wrong = tally->wrong++ ? tally->first_wrong : index;
        tally->last_wrong = index;
        tally->unwritten += bits == job->poison_bits;
    }
}

KB_SHARED kb_tally kb_tally_elements(const kb_comparison *job, uint64_t start, uint64_t stride)
{
    /* Loads go in batches, so that a GPU has several in flight. */
    enum { BATCH = 4 };
    kb_tally tally = {0};
    for (uint64_t first = start; first < job->count; first += BATCH * stride) {
        uint64_t bits[BATCH], expected_bits[BATCH];
        for (int k = 0; k < BATCH; k++) {
            uint64_t i = first + k * stride < job->count ? first + k * stride : first;
            expected_bits[k] = kb_load_bits(job->expected, i, job->expected_format.size);
            bits[k] = job->actual ? kb_load_bits(job->actual, i, job->format.size) : 0;
        }
        KB_UNROLL
        for (int k = 0; k < BATCH; k++) {
            if (first + k * stride < job->count)
                kb_tally_element(job, first + k * stride, bits[k], expected_bits[k], &tally);
        }
    }
    return tally;
}

KB_SHARED kb_tally kb_tally_part(const kb_comparison *job, uint64_t start, uint64_t stride)
{
    /* The commonest format gets a copy of the loop in which it is a constant. */
    const kb_format f32 = {KB_FLOAT, 4, 23};
    if (job->format.mantissa_bits != f32.mantissa_bits ||
        job->expected_format.mantissa_bits != f32.mantissa_bits)
        return kb_tally_elements(job, start, stride);
    kb_comparison known = *job;
    known.format = known.expected_format = f32;
    return kb_tally_elements(&known, start, stride);
}
