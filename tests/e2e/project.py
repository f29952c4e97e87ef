"""A user's C project, whose kernel is slow on purpose and counts the times that it runs."""

from harness import lines

HEADER = (
    "typedef REAL real;\nextern int slow_calls;\nvoid scale(const real *, real *, int, float);\n"
)
KERNEL = """// A licence.

#include <stdio.h>
#include "../include/scale.h"
#define EFFORT 3000
int slow_calls;
extern int elsewhere;

void report(void) { printf("%d\\n", elsewhere); }

void scale(const real *x, real *y, int n, float by)
{
    slow_calls++;
    for (int i = 0; i < n; i++)
        for (int k = 0; k < EFFORT; k++)
            ((volatile real *)y)[i] = by * x[i];
}
"""
MAIN = """#include <stdio.h>
#include <stdlib.h>
#include <scale.h>
int elsewhere;
int main(int count, char **words)
{
    int n = atoi(words[1]);
    real *x = malloc(n * sizeof *x), *y = count > 3 ? x : malloc(n * sizeof *y);
    for (int i = 0; i < n; i++)
        x[i] = 1000 + i;
    scale(x, y, n, atof(words[2]));
    printf("last=%.3f slow_calls=%d\\n", y[n - 1], slow_calls);
}
"""
BUILD = "cc -O2 -DREAL=float -Iinclude main.c src/scale.c -o program"
CONTRACT = (
    *("case n=2048", "case n=512", "in x f32[n]", "out y f32[n]", "const by = 2"),
    "define REAL=float",
)


def rewrite(effort=1, value="by * x[i]", plan=(), before=""):
    return lines(*plan, "call scale(x, y, n, by)") + (
        f"{before}void scale(const float *x, float *y, int n, float by)\n{{\n"
        f"    for (int i = 0; i < n; i++)\n        for (int k = 0; k < ({effort}); k++)\n"
        f"            ((volatile float *)y)[i] = {value};\n}}\n"
    )


def set_up(kband, *more_lines, save=str.encode):
    """Gives the problem's path."""
    (kband.folder / "project/.git").mkdir(parents=True)
    kband.write("project/include/scale.h", HEADER)
    kband.write("project/src/scale.c", save(KERNEL))
    kband.write("project/main.c", MAIN)
    text = lines(*CONTRACT, *more_lines, "call scale(x, y, n, by)") + '#include "src/scale.c"\n'
    return kband.write("project/scale.kband.c", text)
