"""A problem that cannot tell right from wrong is refused before anything is spent on it."""

import pytest
from harness import lines

VECTOR = lines("case n=4096", "in x f32[n]", "out y f32[n]")
SUM = lines("in x f32[n]", "out y f32[1]")
PARAMETERS = "const float *x, float *y, int n"


@pytest.mark.parametrize(
    "extra,body,says",
    [
        ((), "EACH(i, n - 1) y[i] = x[i];", "leaves y[4095] unwritten"),
        ((), "EACH(i, n) y[i] = x[i] + ticks() % 1000;", "does not agree with itself"),
        ((), "EACH(i, n) y[i] = x[i] * 0;", "all zeros would pass"),
        ((), "EACH(i, n) y[i] = 5 + x[i] * 1e-7f;", "a constant would pass"),
        ((), "EACH(i, n) y[i] = i;", "the output for other inputs would pass"),
        (("tolerance rtol=1e-3 atol=1",), "EACH(i, n) y[i] = x[i] / 100;", "all zeros would pass"),
        ((), "EACH(i, n) y[i] = x[i + n];", "the reference fails at n=4096"),
        ((), "EACH(i, n) y[i] = z;", "z"),
    ],
)
def test_a_broken_problem_is_named_with_its_line(kband, dialect, extra, body, says):
    message = kband.refusal(
        dialect.suffix, VECTOR + lines(*extra) + dialect.kernel(PARAMETERS, body)
    )
    assert message.startswith(f"problem{dialect.suffix}:")
    assert says in message


def serial_sum(total, term):
    return f"EACH(once, 1) {{ {total} s = 0; for (int i = 0; i < n; i++) s += {term}; *y = s; }}"


def test_an_imprecise_reference_is_named_with_the_fix(kband, dialect):
    kernel = dialect.kernel(PARAMETERS, serial_sum("float", "x[i] * x[i]"))
    message = kband.refusal(dialect.suffix, lines("case n=1<<21") + SUM + kernel)
    assert "too imprecise" in message and "tolerance y rtol=" in message


# Each seed gives a sum near zero, which the first nudge of its inputs happens not to move much.
@pytest.mark.parametrize("seed", [15042535603736876591, 5063111746840103082, 7412275826831884592])
def test_a_sum_that_cancels_by_chance_is_not_called_wrong(kband, c, seed):
    problem = lines("case n=2048", "tolerance rtol=2e-6") + SUM
    problem += c.kernel(PARAMETERS, serial_sum("double", "x[i]"))
    in_lanes = (
        "EACH(once, 1) { float s[16] = {0}; for (int i = 0; i < n; i++) s[i % 16] += x[i];"
        " *y = 0; for (int i = 0; i < 16; i++) *y += s[i]; }"
    )
    candidates = {"lanes": c.kernel(PARAMETERS, in_lanes)}
    result = kband.judge(c.suffix, problem, candidates, "--replay", seed)["lanes"]
    assert result["verdict"] == "ok", result["message"]
    assert result["error"] > 1, "the seed no longer gives a near miss"
    told = kband.run("judge", "problem.c", "lanes.c", "--replay", seed).stdout
    assert "rounding moves the reference too" in told


@pytest.mark.parametrize("check,verdict", [("n=1003", "wrong"), ("n=1024", "ok")])
def test_a_fast_paths_tail_is_checked_unless_all_given_shapes_avoid_it(
    kband, dialect, check, verdict
):
    problem = (
        VECTOR + lines(f"check {check}") + dialect.kernel(PARAMETERS, "EACH(i, n) y[i] = -x[i];")
    )
    candidate = dialect.kernel(PARAMETERS, "EACH(i, n % 4 ? n : n / 256 * 256) y[i] = -x[i];")
    assert kband.judge(dialect.suffix, problem, {"tiles": candidate})["tiles"]["verdict"] == verdict


@pytest.mark.parametrize(
    "assume,reference,verdict",
    [
        ((), "EACH(i, n) y[i] = -x[i];", "wrong"),
        (("assume n % 4 == 0",), "EACH(i, n) y[i] = -x[i];", "ok"),
        ((), "EACH(i, n / 8 * 8) y[i] = -x[i];", "ok"),
    ],
)
def test_hidden_shapes_are_derived_within_what_the_problem_allows(
    kband, dialect, assume, reference, verdict
):
    problem = VECTOR + lines(*assume) + dialect.kernel(PARAMETERS, reference)
    candidates = {
        "fours": dialect.kernel(PARAMETERS, "EACH(i, n / 4 * 4) y[i] = -x[i];"),
        "one_size": dialect.kernel(PARAMETERS, "EACH(i, n / 4096 * 4096) y[i] = -x[i];"),
    }
    verdicts = kband.judge(dialect.suffix, problem, candidates)
    assert verdicts["fours"]["verdict"] == verdict
    assert verdicts["one_size"]["verdict"] == "wrong"
    assert verdicts["one_size"]["hidden_shape"].startswith("n=")
