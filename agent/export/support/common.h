#ifndef KBAND_COMMON
#define KBAND_COMMON

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define kband_min(a, b) ((a) < (b) ? (a) : (b))
#define kband_max(a, b) ((a) > (b) ? (a) : (b))
#define kband_cdiv(a, b) (((a) + (b)-1) / (b))
#define kband_sqrt(a) sqrt((double)(a))

typedef struct {
    const void *start;
    size_t bytes;
    bool written;
} kband_span;

// Whether buffers lie as they did when the kernel was checked: aligned, and with outputs apart.
static inline bool kband_laid_out(const kband_span *spans, int count, size_t alignment)
{
    for (int i = 0; i < count; i++) {
        uintptr_t start = (uintptr_t)spans[i].start;
        if (!start || start % alignment)
            return false;
        for (int j = 0; j < count && spans[i].written; j++) {
            uintptr_t other = (uintptr_t)spans[j].start;
            if (j != i && start < other + spans[j].bytes && other < start + spans[i].bytes)
                return false;
        }
    }
    return true;
}

#endif
