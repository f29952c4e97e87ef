"""Options, messages and exit statuses."""

import os
import pty
import re
import subprocess

import pytest
from harness import PROGRAM, Dialect, lines

C = Dialect("c")
PROBLEM = lines("case n=4096", "check n=5", "in x f32[n]", "out y f32[n]")
PROBLEM += C.kernel("const float *x, float *y, int n", "EACH(i, n) y[i] = -x[i];")


def test_an_empty_folder_gets_an_example_that_suits_the_machine(kband):
    result = kband.run("optimize", "--budget", 20)
    assert "bundled example" in result.stderr and "No model is configured" in result.stderr
    assert ("A GPU would add" in result.stderr) == ("on the CPU" in result.stderr)
    assert "of the floor" in result.stdout and "best kernel: kband-runs/" in result.stdout


@pytest.mark.parametrize(
    "arguments,status,says",
    [
        ((), 2, "Usage"),
        (("optimise",), 2, "unknown command"),
        (("optimize", "--budget", "many"), 2, "--budget must be a whole number"),
        (("optimize", "--bugdet", "2"), 2, "--bugdet"),
        (("optimize", "--policy", "best"), 2, "there are best-of-n, default"),
        (("optimize", "--model", "gpt"), 2, "openai"),
        (("optimize", "--model", "openai/any"), 3, "OPENAI_API_KEY"),
        (("optimize", "absent.c"), 2, "absent.c: No such file"),
        (("optimize", "good.c", "bad.c"), 2, "bad.c:3: expected a type"),
        (("optimize", "good.c", "broken.c"), 2, "broken.c:"),
        (("optimize", "typo.c"), 2, "typo.c:1: unknown strategy `tilling`"),
        (("judge", "good.c", "--device", "cuda:0"), 2, ".c files run on cpu"),
        (("judge", "good.c", "absent.c"), 2, "absent.c"),
        (("judge", "wide.c"), 2, "UTF-16"),
        (("judge", "huge.c"), 2, "huge.c:1: the buffers"),
        (("resume", "."), 2, "not a run folder"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(kband, arguments, status, says):
    kband.write("good.c", PROBLEM)
    if any(word.endswith(".c") for word in arguments):
        kband.write("bad.c", PROBLEM.replace("x f32", "x float32"))
        kband.write("broken.c", PROBLEM + "oops")
        kband.write("typo.c", lines("tune A = 1, 2 for tilling") + PROBLEM)
        kband.write("wide.c", PROBLEM.encode("utf-16"))
        kband.write("huge.c", PROBLEM.replace("4096", "1<<38"))
    assert says in kband.run(*arguments, status=(status,)).stderr
    assert not (kband.folder / "kband-runs").exists()


def test_status_takes_a_folder_of_runs(kband):
    problems = [kband.write(name, PROBLEM) for name in ("a.c", "b.c")]
    kband.run("optimize", *problems, "--budget", 1, "--model", "files")
    runs = kband.json("status", "kband-runs", "kband-runs/a")
    assert [run["run"] for run in runs] == ["kband-runs/a", "kband-runs/b"]


def test_a_file_as_windows_saves_it_is_the_same_problem(kband):
    text = "\ufeff" + PROBLEM.replace("kband: case", "KBAND :\tCase ").replace("\n", " \r\n")
    (verdict,) = kband.json("judge", kband.write("my problem.C", text))
    assert (verdict["verdict"], verdict["cases"][0]["shape"]) == ("ok", "n=4096")
    assert verdict["speedup_low"] < verdict["speedup"] < verdict["speedup_high"]


def test_flags_beat_the_environment_which_beats_this_folder_and_then_the_user(kband):
    kband.write("good.c", PROBLEM)
    kband.write(
        "config/kband/kband.ini",
        "out = 'a' ; mine\nmodel = NONE\npolicy = Paper\nbudget = 3\nseed = 4\nwidth = 5\n",
    )
    kband.write(
        "kband.ini", "\ufeff; mine\r\n[kband]\r\nBudget =\xa06 # few\r\nseed = 7\r\nwidth = 8\r\n"
    )
    env = {"XDG_CONFIG_HOME": str(kband.folder / "config"), "KBAND_SEED": "9", "KBAND_WIDTH": "10"}
    runs = [kband.json("optimize", "--width", 11, env=env)[0]["run"] for _ in range(2)]
    assert runs == ["a/good", "a/good-2"]
    (header,) = kband.rows("a/good", "run")
    assert (header["budget"], header["seed"], header["width"]) == (6, "9", 11)


def test_a_terminal_gets_a_live_line_and_no_escape_from_a_model(kband):
    kband.write("good.c", PROBLEM)
    kband.write("reply.md", f"```c\n{PROBLEM}#error \x1b]0;title\x07\n```")
    ours, theirs = pty.openpty()
    options = ["--budget", "1", "--model", "command", "--command", "cat reply.md"]
    shown = b""
    with subprocess.Popen(
        [PROGRAM, "optimize", *options],
        cwd=kband.folder,
        env=os.environ | {"TERM": "xterm"},
        stdout=theirs,
        stderr=theirs,
    ):
        os.close(theirs)
        with pytest.raises(OSError):
            while True:
                shown += os.read(ours, 4096)
    os.close(ours)
    assert b"\x1b[K0/1 | best 1.00" in shown and b"judging step 1 (tiling)" in shown
    assert b"compile_error" in shown and b"\x1b]" not in shown


def test_doctor_names_what_is_missing(kband):
    parts = {line["part"]: line for line in kband.json("doctor", "--model", "anthropic/any")}
    assert parts["cpu"]["ok"] and parts["compiler"]["ok"]
    assert not parts["model"]["ok"] and "ANTHROPIC_API_KEY" in parts["model"]["detail"]
    lacking = kband.json("doctor", env={"KBAND_CC": "absent-cc"}, status=(0, 3))
    assert any("absent-cc" in line["detail"] and not line["ok"] for line in lacking)


def test_every_command_has_examples_a_man_entry_and_completion(kband):
    names = re.findall(r"^  (\w+) ", kband.run("--help").stdout, re.MULTILINE)
    assert {"init", "optimize", "export", "ablate", "mcp"} <= set(names)
    manual = kband.run("manual").stdout
    for name in names:
        options, examples = kband.run("help", name).stdout.split("Examples:")
        assert f"kband {name} " in examples and f"\\fB{name}\\fR" in manual
        assert all(flag in options for flag in re.findall(r" (--[\w-]+)(?= |$)", examples)), name
    kband.write("completion", kband.run("completion").stdout)
    for typed, expected in (
        ("ex", "export"),
        ("export --fo", "--format"),
        ("export --format p", "patch"),
    ):
        words = f"COMP_WORDS=(kband {typed}); COMP_CWORD={len(typed.split())}"
        script = f". ./completion; {words}; _kband; echo $COMPREPLY"
        assert kband.shell(f"bash -c '{script}'").split() == [expected]


def test_an_error_close_to_the_tolerance_is_pointed_out(kband):
    problem = kband.write("p.c", PROBLEM)
    close = kband.write("close.c", PROBLEM.replace("-x[i]", "x[i] * -1.000057"))
    assert "other inputs may fail" in kband.run("judge", problem, close).stdout
    assert "other inputs may fail" not in kband.run("judge", problem).stdout
