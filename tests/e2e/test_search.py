"""The whole loop on the CPU. Replies are replayed or scripted; none is a search result."""

import json
import math
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest
from harness import ROOT, Dialect, lines
from model_server import INPUT_TOKENS, ModelServer

REPLIES = Path(__file__).parent / "replies"
C = Dialect("c")
CONTRACT = lines("case n=2048", "check n=1237", "in x f32[n]", "out y f32[n]")


def kernel(effort, value="-x[i]", **options):
    """Takes time in proportion to `effort`."""
    body = f"EACH(i, n) for (int k = 0; k < {effort}; k++) ((volatile float *)y)[i] = {value};"
    return C.kernel("const float *x, float *y, int n", body, **options)


def reply(*arguments, **options):
    return f"Here it is.\n```c\n// idea: less work.\n{kernel(*arguments, **options)}```\nEnjoy!"


@pytest.fixture
def problem(kband):
    return kband.write("slow.c", CONTRACT + kernel(4000))


def optimize(kband, problem, server, *options, model="openai/test", status=(0,)):
    arguments = ("optimize", problem, "--model", model, *options)
    return kband.json(*arguments, env=server.env, status=status)[0]


def verdicts(kband, run):
    return [json.loads(row["verdict"]) for row in kband.rows(run, "candidates")]


@pytest.mark.parametrize("model", ["openai/test", "anthropic/test"])
@pytest.mark.slow
def test_recorded_replies_make_a_real_problem_faster(kband, model):
    recorded = [path.read_text() for path in sorted(REPLIES.glob("softmax-*.md"))]
    problem = ROOT / "benchmarks/c/softmax.c"
    with ModelServer(recorded.__getitem__) as server:
        result = optimize(kband, problem, server, "--budget", len(recorded), model=model)
    assert result["state"] == "done"
    assert result["model_calls"] == result["judged"] == len(server.requests) == len(recorded)
    assert result["input_tokens"] == INPUT_TOKENS * len(recorded)
    assert "// idea:" in (kband.folder / result["best"]).read_text()
    assert kband.json("judge", problem, result["best"])[0]["verdict"] == "ok"
    assert kband.json("judge", result["best"])[0]["verdict"] == "ok"


def test_default_repairs_tunes_diagnoses_and_confirms(kband, problem):
    script = [
        reply(1000, "missing"),
        "<think>```c\nnot this\n```</think>" + reply(1000),
        reply(10, "n == 2048 ? -x[i] : 0"),
        reply("EFFORT", plan=["tune EFFORT = 400, 2000, 40"]),
        "I would rather not.",
        reply(4000)[:-60],
    ]
    with ModelServer(script.__getitem__) as server:
        result = optimize(kband, problem, server, "--budget", 6, "--width", 1)
    steps = kband.rows(result["run"], "steps")
    assert [v["verdict"] for v in verdicts(kband, result["run"])[1:]] == [
        *("compile_error", "ok", "wrong", "ok", "invalid", "invalid")
    ]
    assert [step["repairs"] for step in steps] == [0, 1, 0, 3, 0, 0]
    assert "missing" in steps[1]["prompt"] and "hidden shape" in steps[3]["prompt"]
    assert "the floor is" in steps[2]["prompt"] and "less work." in steps[2]["prompt"]
    assert steps[2]["parent"] == 2, "the fast kernel is the parent"
    assert steps[3]["trials"] == 2 and steps[3]["tuning_reward"] > 0
    assert [row["promoted"] for row in kband.rows(result["run"], "candidates")] == [
        1,
        0,
        1,
        0,
        1,
        0,
        0,
    ]
    assert "tune EFFORT = 40, 400, 2000" in (kband.folder / result["best"]).read_text()
    assert "1237" not in json.dumps(server.requests), "a hidden shape reached the model"
    name = json.loads((kband.folder / result["run"] / "priors.json").read_text())["id"]
    lesson = json.loads(Path(os.environ["KBAND_HOME"], f"priors/c/{name}.json").read_text())
    assert sum(entry["pulls"] for entry in lesson.values()) == 3, "those after the first gain"


TARGETS = {
    "tiling": "l2",
    "vectorization": "dram",
    "fusion": "dram",
    "pipeline": "sm",
    "reordering": "sm",
    "layout": "dram",
}


def expected_arm(signatures, visits, means, pulls):
    """The paper's rule, written from its description and sharing nothing with the program."""
    scores = {}
    for cluster, signature in signatures.items():
        unmasked = [s for s, target in TARGETS.items() if signature[target] < 75]
        for strategy in unmasked or [min(TARGETS, key=lambda s: signature[TARGETS[s]])]:
            arm = (cluster, strategy)
            bonus = 2 * math.sqrt(math.log(max(pulls, 1)) / visits.get(arm, 1))
            scores[arm] = means.get(arm, 0.5) + bonus
    return max(scores, key=scores.get), set(scores)


@pytest.mark.slow
def test_the_paper_policy_step_by_step(kband):
    # So much declared arithmetic saturates the estimate for fast kernels, and not for slow ones.
    problem = kband.write("slow.c", CONTRACT + lines("flops 3e7") + kernel(20000))
    efforts = [16000, 2000, 0, 10, 1800, 12, 20000, 0, 2200, 11] * 2
    script = [reply(effort) if effort else reply(1, "x[i]") for effort in efforts]
    with ModelServer(script.__getitem__) as server:
        run = optimize(kband, problem, server, "--policy", "paper")["run"]
    steps, candidates = kband.rows(run, "steps"), kband.rows(run, "candidates")
    clusterings = {row["pulls"]: row for row in kband.rows(run, "clusterings")}
    speed = {i: v.get("speedup") for i, v in enumerate(verdicts(kband, run))}
    assert len(steps) == 20 and all(step["kind"] == 0 for step in steps), "no repair, no tuning"
    assert list(clusterings) == [6, 16], "at 2K members, and then every 10 rounds"
    assert "floor" not in steps[5]["prompt"], "no measurements"

    cluster_of, central, visits, means, masked = {0: 0}, None, {}, {}, 0
    for pulls, step in enumerate(steps):
        if pulls in clusterings:
            cluster_of = {
                int(k): v for k, v in json.loads(clusterings[pulls]["assignment"]).items()
            }
            central = json.loads(clusterings[pulls]["central"])
            assert cluster_of[0] == cluster_of[1] != cluster_of[2] == cluster_of[5] != cluster_of[4]
            assert [cluster_of[member] for member in central] == [0, 1, 2]
        decision = json.loads(step["decision"])
        profiled = [entry["profiled"] for entry in decision]
        # The winner is measured once more at the end, so its stored time has moved a little.
        assert profiled == central or speed[profiled[0]] > max(map(speed.get, cluster_of)) / 3
        signatures = {k: json.loads(candidates[m]["signature"]) for k, m in enumerate(profiled)}
        arm, unmasked = expected_arm(signatures, visits, means, pulls)
        assert (step["cluster"], step["strategy"]) == arm
        assert unmasked == {
            (entry["cluster"], s) for entry in decision for s in TARGETS if entry["arms"][s]["open"]
        }
        masked += 6 * len(signatures) - len(unmasked)
        assert cluster_of[step["parent"]] == step["cluster"]

        child, reward = step["candidate"], 0
        if speed[child]:
            cluster_of[child] = cluster_of[step["parent"]]
            reward = max(0, 1 - speed[step["parent"]] / speed[child])
        if not {"other_data"} & {
            *verdicts(kband, run)[child],
            *verdicts(kband, run)[step["parent"]],
        }:
            assert step["reward"] == pytest.approx(reward)
        visits[arm] = visits.get(arm, 1) + 1
        means[arm] = means.get(arm, 0.5) + (step["reward"] - means.get(arm, 0.5)) / visits[arm]
    assert masked > 0


def test_a_winner_that_fails_its_last_check_gives_way_to_the_next_best(kband, problem):
    # Only the final check feeds it sorted data.
    sorted_input = "x[0] < x[1] && x[1] < x[2] && x[0] < -3 && x[n - 1] > 3 && x[n - 2] > 3"
    script = [reply(4, f"{sorted_input} ? x[1 << 20] : -x[i]"), reply(400)]
    with ModelServer(script.__getitem__) as server:
        result = optimize(kband, problem, server, "--budget", 2, "--width", 1)
    assert [v["verdict"] for v in verdicts(kband, result["run"])] == ["ok", "crash", "ok"]
    assert "k < 400;" in (kband.folder / result["best"]).read_text()


@pytest.mark.slow
def test_a_kernel_that_passes_by_luck_does_not_win(kband, problem):
    # Each is close to the tolerance, and past it for about half of the seeds.
    unlucky = "n == 2048 && x[0] > 0.1f && x[0] < 5 && x[1] * x[1] < 25"
    lucky = [f"x[i] * ({unlucky} ? -1.001 : -1.000057{digit})" for digit in range(10)]
    run = kband.search(problem, [kernel(400), *(kernel(4, value) for value in lucky)])
    assert "k < 400;" in (kband.folder / run / "best.c").read_text()


def test_a_kernel_that_stays_just_inside_the_tolerance_wins(kband, problem):
    run = kband.search(problem, [kernel(4, "x[i] * -1.000057")])
    assert 0.8 <= json.loads(kband.rows(run, "run")[0]["final"])["error"] <= 1
    assert "1.000057" in (kband.folder / run / "best.c").read_text()


def test_requests_overlap_up_to_the_width(kband, problem):
    together = threading.Barrier(3, timeout=60)

    def answer(_):
        together.wait()
        return reply(4000)

    with ModelServer(answer) as server:
        result = optimize(kband, problem, server, "--budget", 3, "--width", 3)
    assert len({step["strategy"] for step in kband.rows(result["run"], "steps")}) > 1
    assert len(server.requests) == 3


def test_a_bad_key_stops_the_run_and_leaks_nowhere(kband, problem):
    script = [reply(400), 401, reply(40) + ModelServer.KEY]
    with ModelServer(script.__getitem__) as server:
        options = ("--model", "openai/test", "--budget", 2, "--width", 1)
        stopped = kband.run("optimize", problem, *options, env=server.env, status=(3,))
        assert "401" in stopped.stderr and "kband resume kband-runs/slow" in stopped.stderr
        resumed = kband.run("resume", "kband-runs/slow", "--json", env=server.env)
    assert json.loads(resumed.stdout)["model_calls"] == 2
    assert server.requests[1] == server.requests[2]
    written = b"".join(path.read_bytes() for path in kband.folder.rglob("*") if path.is_file())
    printed = stopped.stdout + stopped.stderr + resumed.stdout + resumed.stderr
    assert ModelServer.KEY not in printed and ModelServer.KEY.encode() not in written


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_goes_on_without_asking_twice(kband, problem, how):
    reached, released = threading.Event(), threading.Event()

    def answer(number):
        if number == 2:
            reached.set()
            released.wait(60)
        return reply(1000 >> number)

    with ModelServer(answer) as server:
        options = ("--model", "openai/test", "--budget", 4, "--width", 1)
        with kband.start("optimize", problem, *options, env=server.env) as process:
            assert reached.wait(120)
            busy = kband.run("resume", "kband-runs/slow", env=server.env, status=(3,))
            assert "another kband" in busy.stderr
            process.send_signal(how)
            process.communicate(timeout=60)
        released.set()
        assert process.returncode == (0 if how == signal.SIGINT else -how)
        assert "k < 500" in (kband.folder / "kband-runs/slow/best.c").read_text()
        shutil.move(kband.folder / "kband-runs/slow", kband.folder / "moved")
        (kband.folder / problem).unlink()
        (result,) = kband.json("resume", "moved", env=server.env)
    assert (result["state"], result["model_calls"], len(server.requests)) == ("done", 4, 5)


def test_files_waits_for_replies_and_a_budget_can_be_extended(kband, problem):
    (result,) = kband.json("optimize", problem, "--model", "files", "--budget", 2)
    run = result["run"]
    prompts = sorted((kband.folder / run / "exchange").iterdir())
    assert [path.name for path in prompts] == ["001.prompt.md", "002.prompt.md"]
    assert result["state"] == "waiting" and "k < 4000" in prompts[0].read_text()

    kband.write(f"{run}/exchange/002.reply.md", "\ufeff" + reply(400).replace("\n", "\r\n"))
    (result,) = kband.json("resume", run)
    assert (result["state"], result["model_calls"]) == ("waiting", 1)
    kband.write(f"{run}/exchange/001.reply.md", reply(4000))
    (result,) = kband.json("resume", run)
    assert (result["state"], result["model_calls"], result["cost_usd"]) == ("done", 2, None)
    assert kband.json("resume", run) == [result]
    assert "new total" in kband.run("resume", run, "--budget", 1, status=(2,)).stderr
    assert kband.json("resume", run, "--budget", 3)[0]["state"] == "waiting"


def test_the_frontier_is_timed_again_under_another_compiler(kband, problem):
    other = shutil.which("clang") or pytest.skip("there is no second compiler")
    run = kband.json("optimize", problem, "--model", "files", "--budget", 2)[0]["run"]
    kband.write(f"{run}/exchange/001.reply.md", reply(400))
    kband.json("resume", run)
    kband.json("resume", run, env={"KBAND_CC": other})
    assert ["clang" in v["compiler"] for v in verdicts(kband, run)] == [True, True]


def test_a_command_is_the_model_and_is_not_stored(kband, problem):
    kband.write("reply.md", reply(400))
    command = "TOKEN=hunter2-secret cat >prompt.md; cat reply.md"
    (result,) = kband.json(
        "optimize", problem, "--model", "command", "--command", command, "--budget", 1
    )
    assert "k < 400;" in (kband.folder / result["best"]).read_text()
    assert "Your strategy: tiling" in (kband.folder / "prompt.md").read_text()
    assert b"hunter2" not in (kband.folder / result["run"] / "run.db").read_bytes()


def test_with_no_model_the_bandit_tunes_each_strategys_knobs(kband):
    knobs = ["tune A = 60, 6 for fusion", "tune B = 60, 600, 6 for pipeline"]
    kband.write("knobs.c", CONTRACT + kernel("A * B", plan=knobs))
    kband.write("plain.c", CONTRACT + kernel(100))
    result = kband.run("optimize")
    steps = kband.rows("kband-runs/knobs", "steps")
    assert [step["strategy"] for step in steps] == ["fusion", "pipeline", "fusion"]
    assert "knobs: A=6 B=6" in result.stdout
    assert "plain: 1.00×" in result.stdout and "there are no knobs to tune" in result.stdout
    assert "No model is configured" in result.stderr and "knobs.c, plain.c" in result.stderr


def test_a_users_strategy_prompt_and_policy_are_used(kband, problem):
    kband.write(
        "config/kband/strategies/magic.ini", "target = sm\norder = 0\ngoal = Use {{magic}}."
    )
    kband.write("config/kband/prompts/rewrite.md", "Please: {{goal}}")
    kband.write("narrow.ini", "Width = 1")
    env = {"XDG_CONFIG_HOME": str(kband.folder / "config")}
    kband.run("optimize", problem, "--model", "files", "--policy", "narrow.ini", env=env)
    (step,) = kband.rows("kband-runs/slow", "steps")
    assert (step["strategy"], step["prompt"]) == ("magic", "Please: Use {{magic}}.")
