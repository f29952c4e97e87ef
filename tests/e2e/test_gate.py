"""The user's own commands. Their latencies are made up from what ran, and not timed."""

import project
import pytest
from project import BUILD, rewrite

# The judge never sees inputs as large as the program's.
SHIFTS = rewrite(1, "by * x[i] + (x[i] > 999)")
LOSES = rewrite(30, before="// It loses.\n")
GOOD = rewrite(900)
BENCH = """slow=$(./program 2048 2 | sed 's/.*=//')
grep -qs 'It loses' src/*.h && slow=3
echo "batch=8 step_ms: $((10 + slow))"
"""
GATE = (
    f"gate build {BUILD}",
    "gate test ./program 3 2 && echo '7 passed in 1 s' // not a comment",
    "gate accuracy rtol=1e-5 ./program 2048 2 | cut -d' ' -f1",
    "gate latency sh bench.sh",
)


def set_up(kband, *lines):
    problem = project.set_up(kband, *lines)
    kband.write("project/bench.sh", BENCH)
    return problem


@pytest.mark.slow
def test_the_next_best_is_tried_until_one_passes(kband):
    run = kband.search(set_up(kband, *GATE), [GOOD, LOSES, SHIFTS])
    before = sorted((kband.folder / "project").rglob("*"))
    [record] = kband.json("gate", run)
    good, loses, shifts = sorted(record["tried"], key=lambda each: each["candidate"])
    assert record["success"] and record["candidate"] == good["candidate"] == 1
    assert shifts["tests_pass"] and not shifts["robust"] and "6094 to 6095" in shifts["cause"]
    assert loses["robust"] and loses["speedup"] == pytest.approx(11 / 13)
    assert good["unit_tests"] == good["unit_tests_passed"] == 7
    assert [(each["name"], each["ratio"]) for each in good["latency"]] == [
        ("step_ms", pytest.approx(1.1))
    ]
    assert sorted((kband.folder / "project").rglob("*")) == before
    exported = kband.run("export", run, "--out", "shipped")
    assert "has accepted kernel 1" in exported.stderr
    assert "(900)" in (kband.folder / "shipped/scale.c").read_text()


def test_a_gate_added_later_stops_an_export_and_sees_no_key(kband):
    problem = set_up(kband)
    run = kband.search(problem, [SHIFTS])
    assert "no `gate test`" in kband.run("gate", run, status=(2,)).stderr
    test = f'{BUILD} && echo "key:$OPENAI_API_KEY:" && ./program 2048 2 | grep 6094'
    kband.write(problem, f"// kband: gate test {test}\n" + (kband.folder / problem).read_text())
    done = kband.run("export", run, status=(1,), env={"OPENAI_API_KEY": "private"})
    assert "tests: 0 of 1 pass" in done.stdout and "key::" in done.stdout
    assert not (kband.folder / run / "export").exists()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("gate test false", "fails with the original"),
        ("gate accuracy echo done", "prints no figure"),
        ("gate accuracy rtol=0 date +%N", "from one run to the next"),
        ("gate accuracy ./program 100 2", "no `gate accuracy` command runs the new kernel"),
        ("gate latency ./program 100 2", "no `gate latency` command runs the new kernel"),
    ],
)
def test_a_gate_that_could_prove_nothing_is_refused(kband, line, words):
    run = kband.search(set_up(kband, f"gate build {BUILD}", line), [rewrite()])
    assert words in kband.run("gate", run, status=(2,)).stderr


@pytest.mark.parametrize("line", ["gate run x", "gate test", "gate accuracy rtol=x y"])
def test_a_bad_line_is_refused_before_the_search(kband, line):
    assert (
        "scale.kband.c:7: expected"
        in kband.run("optimize", set_up(kband, line), status=(2,)).stderr
    )
