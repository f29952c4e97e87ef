"""The daemon, its commands and the caps, on the CPU. Replies are scripted."""

import json
import signal
import subprocess
import threading
from contextlib import ExitStack

import pytest

from benchmarks.overnight import kills, soak
from benchmarks.overnight.night import (
    MODEL,
    REPLY_USD,
    fenced,
    kernel,
    problem_of,
    wait_until,
)
from tests.e2e.model_server import OUTPUT_TOKENS, Raw

CHEAP = (*MODEL, "--max-tokens", OUTPUT_TOKENS)


def slower(number):
    return fenced(kernel(800, number))


@pytest.fixture
def stall():
    """An answer that does not come while the test lasts."""
    over = threading.Event()
    yield lambda *_: over.wait(120) and 500
    over.set()


def test_a_night_from_submit_to_stop(start_night):
    hostile = "</script>\x1b]0;title\x07\x1b[2J\x9b"
    night = start_night(lambda n: hostile + fenced(kernel(20) + f"#error {hostile}\n" * (n == 0)))
    good, odd = night.problems(2)
    (night.folder / odd).rename(night.folder / "it's $(odd).c")
    (night.folder / "broken.c").write_text((night.folder / good).read_text() + "oops")
    (queued,) = night.json("submit", good, *MODEL, "--budget", 2, "--width", 1)
    assert queued["state"] == "queued" and night.states() == ["queued"]

    hook = 'cat >>ended.jsonl; printf "%s\\n" "$KBAND_STATE $KBAND_RUN" >>ended.txt'
    started = night.start("daemon", "--detach", "--on-end", hook)
    assert started.wait(60) == 0
    assert "already serves" in night.run("daemon", status=3)[1]
    followed, _ = night.run("logs", queued["run"], "--watch")
    assert "compile_error" in followed and followed.endswith(" done\n")
    night.run("submit", "it's $(odd).c", "broken.c", *MODEL, "--budget", 1)
    night.run("status", "--watch")
    wait_until(lambda: len(list(night.home.glob("queue/ended/*"))) == 3, "all are put away")

    runs = {run["problem"]: run for run in night.json("status")}
    assert [runs[name]["state"] for name in ("p0", "it's $(odd)", "broken")] == [
        *("done", "done", "failed")
    ]
    assert "oops" in runs["broken"]["note"] and runs["p0"]["cost_usd"] == 2 * REPLY_USD
    assert "k < 20;" in (night.folder / runs["p0"]["best"]).read_text()
    ended = map(json.loads, (night.folder / "ended.jsonl").read_text().splitlines())
    assert {run["problem"]: run for run in ended} == runs
    assert f"done {runs['p0']['run']}\n" in (night.folder / "ended.txt").read_text()

    step, _ = night.run("logs", queued["run"], "--step", 1)
    assert "== reply\n</script>" in step and "== verdict\ncompile_error" in step
    shown = step + followed + night.run("status")[0] + (night.home / "daemon.log").read_text()
    assert not set("\x1b\x07\x9b") & set(shown)

    night.run("daemon", "--stop")
    assert "No daemon" in night.run("status")[0]
    wait_until(lambda: not night.processes(), "no process is left")


def test_runs_of_one_optimize_overlap(start_night):
    together = threading.Barrier(3, timeout=60)
    night = start_night(lambda number: (together.wait(), slower(number))[1])
    problems = night.problems(3)
    runs = night.json("optimize", *problems, *MODEL, "--budget", 1, "--judges", 2)
    assert [(run["problem"], run["state"]) for run in runs] == [(f"p{n}", "done") for n in range(3)]


def test_a_judge_keeps_the_problems_it_has_vetted(start_night):
    night = start_night(slower)
    first, second = night.problems(2)
    judge = night.start("internal", "judge", output=subprocess.PIPE, stdin=subprocess.PIPE)

    def ask(**request):
        print(json.dumps(request), file=judge.stdin, flush=True)
        return next(reply for reply in map(json.loads, judge.stdout) if "heartbeat" not in reply)

    version = int(ask(op="hello")["error"].split("version ")[1].split(";")[0])
    assert "result" in ask(op="hello", version=version, device="cpu")
    held = [
        ask(op="open", file=folder + name, text=(night.folder / name).read_text())["device_s"] > 0
        for folder, name in [("", first), ("", second), ("copy/", first)]
    ]
    assert held == [True, True, False]
    assert ask(op="judge", file=first, source=kernel(1))["result"]["cases"][0]["shape"] == "n=1000"
    judge.communicate()


def test_cancel_stops_queued_and_running_runs_and_they_can_go_on(start_night, stall):
    night = start_night(lambda number: stall() if number == 1 else fenced(kernel(20, number)))
    options = (*MODEL, "--budget", 2, "--width", 1)
    running, queued = (run["run"] for run in night.json("submit", *night.problems(2), *options))
    daemon = night.start("daemon", "--runs", 1)
    wait_until(lambda: len(night.server.requests) == 2, "a request hangs")
    assert night.states() == ["running", "queued"]
    assert [run["state"] for run in night.json("cancel", queued, running)] == ["cancelled"] * 2
    assert "k < 20;" in (night.folder / running / "best.c").read_text()

    night.run("submit", running)
    wait_until(lambda: night.states()[-1] == "done", "it is done")
    daemon.send_signal(signal.SIGTERM)
    assert daemon.wait(60) == 0 and night.states() == ["cancelled", "done"]
    assert set(map(problem_of, night.server.requests)) == {0}


def test_a_runs_cost_cap_counts_requests_in_flight_and_survives_a_crash(start_night, stall):
    night = start_night(lambda number: stall() if number < 2 else slower(number))
    # A request may cost about $0.045, so two fit and a third does not.
    options = (*MODEL, "--max-tokens", 3500, "--max-cost", "$0.12")
    agent = night.start("optimize", *night.problems(1), *options)
    wait_until(lambda: len(night.server.requests) >= 2, "requests are in flight")
    agent.kill()
    agent.wait()
    assert night.json("status", "kband-runs/p0")[0]["state"] == "waiting"
    (run,) = night.json("resume", "kband-runs/p0")
    assert (run["state"], run["model_calls"], len(night.server.requests)) == ("done", 0, 2)
    assert 0.07 < run["spent_usd"] <= 0.12 and "cost cap of $0.12" in run["note"]
    (run,) = night.json("resume", run["run"], "--max-cost", "none", "--budget", 4)
    assert (run["state"], run["model_calls"], "note" in run) == ("done", 4, False)


def test_the_queues_cost_cap_survives_a_restart(start_night):
    night = start_night(slower)
    night.run("submit", *night.problems(2), *CHEAP, "--budget", 3)
    for options in (("--max-cost", 0.02), ()):
        night.run("daemon", "--until-empty", *options)
        assert 0 < len(night.server.requests) * REPLY_USD <= 0.02
        short = [run for run in night.json("status") if run["steps"] < 3]
        assert short and all(run["state"] == "waiting" for run in short)
        assert all("queue's cost cap" in run["note"] for run in short)
    unpriced = ("submit", "p0.c", "--model", "openai/unlisted")
    assert "price of openai/unlisted" in night.run(*unpriced, status=2)[1]
    night.run("daemon", "--until-empty", "--max-cost", 1)
    assert night.states() == ["done"] * 2 and len(night.server.requests) == 6

    night.run(*unpriced)
    assert "price of openai/unlisted" in night.run("daemon", "--max-cost", 1, status=2)[1]


@pytest.mark.parametrize("whose", ["run", "queue"])
def test_a_time_cap_ends_a_hung_request_and_survives_a_restart(start_night, stall, whose):
    night = start_night(stall)
    cap = ("--max-time", "2s")
    night.run("submit", *night.problems(1), *MODEL, *(cap if whose == "run" else ()))
    night.run("daemon", "--until-empty", *(cap if whose == "queue" else ()))
    (run,) = night.json("status")
    asked = len(night.server.requests)
    assert f"the {whose}'s time cap" in run["note"] and run["model_calls"] == 0
    night.run("submit", run["run"])
    night.run("daemon", "--until-empty")
    assert len(night.server.requests) == asked


def test_an_outage_is_waited_out_and_an_empty_account_is_not(start_night):
    busy = Raw(503, "down", (("Retry-After", "0"),))
    broke = Raw(429, json.dumps({"error": {"type": "insufficient_quota", "message": "pay up"}}))
    too_long = Raw(400, json.dumps({"error": {"code": "context_length_exceeded"}}))
    script = [*[busy] * 6, slower(0), broke, too_long, slower(1)]
    night = start_night(script.__getitem__)
    night.run("submit", *night.problems(1), *MODEL, "--budget", 3, "--width", 1)
    night.run("daemon", "--until-empty")
    (run,) = night.json("status")
    assert (run["state"], run["steps"], run["spent_usd"]) == ("waiting", 1, REPLY_USD)
    assert "pay up" in run["note"] and "HTTP 503" in night.run("logs", run["run"])[0]
    night.run("daemon", "--until-empty")
    assert night.states() == ["done"]
    assert "context_length" in night.run("logs", run["run"], "--step", 2)[0]


def test_a_submitted_command_runs_where_it_was_typed_and_is_not_kept(start_night):
    night = start_night(slower)
    (night.folder / "reply.md").write_text(slower(0))
    options = ("--model", "command", "--command", "cat reply.md # hunter2", "--budget", 1)
    night.run("submit", *night.problems(1), *options)
    (kept,) = night.home.glob("queue/commands/*")
    assert kept.stat().st_mode & 0o077 == 0
    here, night.folder = night.folder, night.home
    night.run("daemon", "--until-empty")
    assert night.states() == ["done"]
    assert not any(b"hunter2" in path.read_bytes() for path in here.rglob("*") if path.is_file())


def test_a_folder_with_only_its_database_keeps_its_costs(start_night):
    night = start_night(slower)
    (run,) = night.json("optimize", *night.problems(1), *CHEAP, "--budget", 2)
    for name in ("account.json", "status.json", "log.txt"):
        (night.folder / run["run"] / name).unlink()
    assert night.json("status", run["run"]) == [run]
    night.run("resume", run["run"], "--budget", 3, "--max-cost", 0.016)
    assert len(night.server.requests) == 2


@pytest.mark.slow
def test_kills_at_random_moments_lose_nothing(tmp_path):
    assert kills.trouble(tmp_path, times=8, seed=1)["runs ended"] > 0


def test_a_full_disk_loses_nothing(tmp_path):
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(kills.small_disk(tmp_path))
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("a tmpfs cannot be mounted here")
        assert kills.trouble(folder, times=2, seed=1, fill=True)["full disk"] == 2


@pytest.mark.slow
def test_a_small_soak_keeps_every_cap(tmp_path):
    figures = soak.soak(tmp_path, count=6, seed=3)
    assert figures["failed"] and figures["runs_ended_by_their_cap"]


@pytest.mark.parametrize(
    "arguments,says",
    [
        (("submit", "p0.c", "--max-cost", "lots"), "--max-cost must be dollars"),
        (("submit", "p0.c", "--max-time", "8 hours"), "such as 90s"),
        (("optimize", "--model", "command", "--command", "x", "--max-cost", 1), "not known"),
        (("submit", "p0.c", "absent.c"), "absent.c"),
        (("daemon", "--device", "cuda:0,"), "a list of those"),
        (("daemon", "--launcher", "ssh 'gpu1"), "--launcher"),
        (("daemon", "p0.c"), "kband submit"),
        (("status", "."), "not a run folder"),
        (("logs",), "name one run"),
        (("cancel", "."), "not a run folder"),
    ],
)
def test_a_mistake_is_named_and_queues_nothing(start_night, arguments, says):
    night = start_night(slower)
    night.problems(1)
    assert says in night.run(*arguments, status=2)[1]
    assert night.states() == [] and not (night.folder / "kband-runs").exists()
