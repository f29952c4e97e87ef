"""Ablations on the CPU. Replies are scripted and long runs synthetic; none is a search result."""

import csv
import json
import math
import shutil
import threading
from statistics import geometric_mean

import pytest
from harness import Kband, lines
from model_server import ModelServer
from test_report import MARKUP, chromium, table, template  # noqa: F401
from test_search import kernel, reply

from benchmarks.ablate.synthetic import make_ablation
from benchmarks.report.synthetic import execute

CONTRACT = lines("case n=1024", "in x f32[n]", "out y f32[n]")
SLOW = CONTRACT + kernel(200)
OUT = ("--out", "out")
SEARCH = ("ablate", "a.c", *OUT, "--model", "openai/gpt-5.4", "--budget", 1, "--seeds", 1)
LEVELS = {"p": 2, "q": 3, "r": 4, "s": 5, "t": 6, "u": 8}


def runs_in(kband):
    return sorted(path.name for path in (kband.folder / "out").glob("*@*"))


def scaled(problem, policy, seed):
    """`half` is always half of `first`; `even` is as often above it as below."""
    wobble = 1.1 if (seed + LEVELS[problem]) % 2 else 1 / 1.1
    return 2 * LEVELS[problem] * {"first": 1, "half": 0.5}.get(policy, wobble) * 1.05**seed


@pytest.fixture
def synthetic(kband, template):  # noqa: F811
    def make(problems=tuple(LEVELS), policies=("first", "half", "even"), seeds=2, final=scaled):
        return make_ablation(template, kband.folder / "out", problems, policies, seeds, final, 8)

    return make


@pytest.fixture(scope="module")
def searched_once(tmp_path_factory):
    """A real ablation that was killed with a request in flight, and run again."""
    kband = Kband(tmp_path_factory.mktemp("ablation"))
    kband.write("a.c", SLOW)
    asked, killed = threading.Event(), threading.Event()

    def answer(number):
        if number == 1:
            asked.set()
            killed.wait(120)
        return reply(20)

    with ModelServer(answer) as server:
        with kband.start(*SEARCH, "--runs", 1, env=server.env) as first:
            try:
                assert asked.wait(120)
                meanwhile = kband.run("ablate", "out"), kband.run(*SEARCH, status=(3,))
            finally:
                first.kill()
                killed.set()
        return kband, kband.json(*SEARCH, env=server.env), len(server.requests), meanwhile


@pytest.fixture
def searched(kband, searched_once):
    shutil.copytree(searched_once[0].folder, kband.folder, dirs_exist_ok=True)
    return searched_once[1]


def test_a_killed_ablation_asks_again_only_for_what_was_in_flight(searched_once):
    kband, policies, requests, (shown, refused) = searched_once
    assert requests == 3
    assert "Unfinished: 1 of 2 runs" in shown.stdout and "×" not in shown.stdout
    assert "another kband is working on this ablation" in refused.stderr
    assert runs_in(kband) == ["a@default@1", "a@paper@1"]
    for policy in policies:
        run = f"out/a@{policy['policy']}@1"
        (status,), (score,) = kband.json("status", run), kband.json("score", run)
        assert policy["complete"] and policy["runs"] == policy["model_calls"] == 1
        assert policy["geomean"] == pytest.approx(status["speedup"])
        assert policy["cost_usd"] == pytest.approx(status["cost_usd"])
        assert (policy["correct"], policy["fast_1"]) == (score["correct"], score["fast_1"])
        assert policy["geomean_low"] is policy["geomean_high"] is None
        assert kband.rows(run, "run")[0]["width"] == 1
    assert policies[1]["difference"] == "unknown"


def test_more_seeds_policies_and_problems_reuse_the_runs(kband, searched):
    assert kband.json(*SEARCH) == kband.json("ablate", "out") == searched, "it needs no key"
    kband.write("b.c", SLOW)
    kband.write("mine.ini", "repairs = 0\n")
    with ModelServer(lambda _: "No.") as server:
        kband.run("ablate", "a.c", "b.c", *OUT, "--policies", "paper", env=server.env)
        assert len(server.requests) == 1
        kband.run("ablate", "a.c", *OUT, "--policies", "paper,mine.ini", env=server.env)
        assert len(server.requests) == 2
        (kband.folder / "a.c").unlink()
        (kband.folder / "mine.ini").unlink()
        (mine,) = kband.json("ablate", "out", "--policies", "mine", "--seeds", 2, env=server.env)
        assert len(server.requests) == 3
    assert (mine["runs"], mine["correct"], mine["geomean"]) == (2, 0, 1)
    assert runs_in(kband) == ["a@default@1", "a@mine@1", "a@mine@2", "a@paper@1", "b@paper@1"]
    assert kband.rows("out/a@mine@2", "run")[0]["seed"] == "2"


def test_unequal_terms_are_refused_with_the_cause(kband, searched):
    before = (kband.folder / "out/ablation.json").read_text()

    def refusal(*options, **more):
        return kband.run(*SEARCH, *options, status=(2,), **more).stderr

    for flag, value in {
        "--model": "openai/other",
        "--width": 2,
        "--effort": "high",
        "--budget": 0,
        "--max-cost": 1,
    }.items():
        assert f"runs with {flag} {value} would not compare" in refusal(flag, value)
    kband.write("paper.ini", "repairs = 3\n")
    assert "policy.ini of `paper`" in refusal("--policies", "paper.ini")
    kband.write("config/kband/prompts/system.md", "Be brief.")
    env = {"XDG_CONFIG_HOME": str(kband.folder / "config")}
    assert "prompts/system.md of `default+clusters=2`" in refusal("--vary", "K=2", env=env)
    kband.write("a.c", CONTRACT + kernel(201))
    assert "a.c, or a file that it names, is not what" in refusal()
    assert (kband.folder / "out/ablation.json").read_text() == before

    ledger = json.loads(before)
    ledger["problems"]["a"]["device"] = "Another CPU"
    kband.write("out/ablation.json", json.dumps(ledger))
    result = kband.run("ablate", "out", "--seeds", 2, status=(2,), env={"OPENAI_API_KEY": "x"})
    assert "were timed on Another CPU" in result.stderr
    assert len(runs_in(kband)) == 2


def test_files_wait_for_replies_and_the_budget_rises_for_all(kband):
    kband.write("a.c", SLOW)
    command = ("ablate", "a.c", *OUT, "--model", "files", "--seeds", 1, "--vary", "width=1,2")
    first = kband.run(*command, "--budget", 1)
    assert "Unfinished: 0 of 2" in first.stdout and "To go on: kband ablate out" in first.stderr
    assert "out/a@default+width=2@1/exchange/001.prompt.md" in first.stderr
    waiting = kband.json("ablate", "out", "--budget", 2)
    assert [len(policy["prompts"]) for policy in waiting] == [1, 2]
    assert [(policy["complete"], policy["geomean"]) for policy in waiting] == [(False, None)] * 2
    for _ in range(2):
        for prompt in (prompt for policy in waiting for prompt in policy["prompts"]):
            kband.write(prompt.replace(".prompt.", ".reply."), "No.")
        waiting = kband.json(*command)
    assert [(policy["complete"], policy["model_calls"]) for policy in waiting] == [(True, 2)] * 2
    assert [(policy["cost_usd"], policy["by_dollars"]) for policy in waiting] == [(None, [])] * 2


def test_with_no_model_tuning_counts_and_an_early_end_is_final(kband):
    kband.write("a.c", CONTRACT + kernel("EFFORT", plan=["tune EFFORT = 200, 20 for tiling"]))
    command = ("ablate", "a.c", "--model", "none", "--seeds", 1, "--vary", "θ=90")
    (policy,) = kband.json(*command)
    run = "kband-runs/ablation/a@default+saturation=90@1"
    assert policy["geomean"] == pytest.approx(kband.json("status", run)[0]["speedup"])
    assert (policy["stopped_early"], policy["model_calls"]) == (1, 0)
    assert [each["strategy"] for each in policy["by_strategy"]] == ["tiling"]
    assert "saturation = 90" in (kband.folder / run / "policy.ini").read_text()
    assert kband.json(*command) == [policy], "it is not measured again"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--vary", "colour=1,2"), "--vary: a policy has no key `colour`"),
        (("--vary", "K=2,0"), "--vary: clusters must be a whole number from 1"),
        (("--vary", "tau"), "--vary takes a policy's key and values"),
        (("--vary", "#c=1"), "--vary takes a policy's key and values"),
        (("--vary", "c=1\nrepairs=9"), "on one line"),
        (("--vary", "width=1,2", "--width", 2), "not both"),
        (("--policies", "paper,,default"), "a comma between each two"),
        (("--policies", "paper,Paper"), "two policies would be called `paper`"),
        (("--policies", "default,nonesuch"), "unknown policy `nonesuch`"),
        (("other/a.c",), "would both be called `a`"),
        (("missing.c",), "missing.c: No such file"),
        (("--csv", "other"), "other is not a plain file"),
    ],
)
def test_bad_usage_is_refused_before_any_call(kband, arguments, cause):
    kband.write("a.c", SLOW)
    kband.write("other/a.c", SLOW)
    with ModelServer(lambda _: "No.") as server:
        assert cause in kband.run(*SEARCH, *arguments, status=(2,), env=server.env).stderr
    assert server.requests == [] and not (kband.folder / "out").exists()


def best_after(kband, run, calls=math.inf, usd=math.inf):
    steps, spent, best = kband.rows(run, "steps"), 0, 1
    for step, row in zip(steps, kband.rows(run, "candidates")[1:], strict=True):
        spent += step["cost_usd"]
        if step["id"] <= calls and spent <= usd and row["promoted"]:
            best = json.loads(row["verdict"])["speedup"]
    return best


def test_the_figures_are_those_of_the_runs(kband, synthetic):
    folder = synthetic()
    first, half, even = kband.json("ablate", "out")
    finals = [scaled(problem, "first", seed) for problem in LEVELS for seed in (1, 2)]
    assert first["geomean_low"] < first["geomean"] == pytest.approx(geometric_mean(finals))
    assert half["geomean_high"] > first["geomean_low"], "only pairing can tell them apart"
    assert [half[name] for name in ("ratio", "ratio_low", "ratio_high")] == pytest.approx([0.5] * 3)
    assert (half["difference"], even["difference"]) == ("slower", "within noise")

    runs = sorted(folder.glob("*@half@*"))
    midway, dollars = half["by_budget"][4], half["by_dollars"][7]
    expected = geometric_mean(best_after(kband, run, calls=4) for run in runs)
    assert (midway["at"], midway["geomean"]) == (4, pytest.approx(expected))
    assert midway["ratio"] == pytest.approx(expected / first["geomean"])
    assert midway["first_ratio"] == pytest.approx(
        first["by_budget"][4]["geomean"] / half["geomean"]
    )
    expected = geometric_mean(best_after(kband, run, usd=dollars["at"]) for run in runs)
    assert dollars["geomean"] == pytest.approx(expected)
    assert half["by_dollars"][-1]["geomean"] == pytest.approx(half["geomean"])

    moves = []
    for run in runs:
        rows = kband.rows(run, "candidates")
        verdicts = [json.loads(row["verdict"]) for row in rows]
        lineage = [max(row["id"] for row in rows if row["promoted"])]
        while lineage[-1]:
            lineage.append(rows[lineage[-1]]["parent"])
        for step in kband.rows(run, "steps"):
            child, parent = verdicts[step["candidate"]], verdicts[step["parent"]]
            won = child.get("speedup_low", 0) > parent["speedup"]
            moves.append((step["strategy"], child["verdict"] == "ok", won, step["id"] in lineage))
    for row in half["by_strategy"]:
        own = [move for move in moves if move[0] == row["strategy"]]
        correct, won, kept = (sum(move[at] for move in own) for at in (1, 2, 3))
        shares = [len(own) / len(moves), correct / len(own), won / len(own)]
        assert [row["share"], row["correct"], row["success"]] == pytest.approx(shares)
        assert row["lineage"] == pytest.approx(kept / sum(move[3] for move in moves))

    text = kband.run("ablate", "out").stdout
    assert "half reaches 0.50× (0.50–0.50) the speed of first: slower, beyond noise." in text
    assert "the speed of first: the difference is within noise." in text
    assert f"half at 4 calls reaches {midway['ratio']:.2f}× ({midway['ratio_low']:.2f}–" in text


def test_a_run_that_is_unfinished_or_unequal_takes_its_peers_out(kband, synthetic):
    folder = synthetic(("p", "q"), ("first", "half"))
    execute(folder / "p@half@1", "UPDATE run SET budget = 9")
    kband.write("out/p@first@2/run.db", "not a database " * 20)
    execute(folder / "q@half@2", "UPDATE run SET state = 'waiting'")
    execute(folder / "q@half@1", "UPDATE steps SET strategy = NULL WHERE id = 1")
    result = kband.run("ablate", "out", "--json", status=(3,))
    first, half = map(json.loads, result.stdout.splitlines())
    assert (
        "p@half@1 is left out, since it has a higher budget" in result.stderr
        and "not a database" in result.stderr
    )
    assert "Unfinished: 5 of 8 runs are done" in result.stderr
    assert (first["complete"], first["runs"], first["finished_runs"]) == (False, 1, 3)
    assert first["geomean"] == pytest.approx(scaled("q", "first", 1))
    assert "free" in [each["strategy"] for each in half["by_strategy"]]
    assert "So far half reaches 0.50× the speed" in kband.run("ablate", "out", status=(3,)).stdout
    kband.write("out/ablation.json", '{"format": 1}')
    assert "ablation.json is damaged" in kband.run("ablate", "out", status=(2,)).stderr


def test_steering_leaves_a_run_out_and_a_policys_own_stop_stands(kband, synthetic):
    folder = synthetic(("p",), ("first",), seeds=3)
    execute(folder / "p@first@1", """UPDATE run SET budget = 5, final = '{"stopped": "at last"}'""")
    kband.write("out/p@first@2/hint.txt", "Unroll it.")
    execute(folder / "p@first@3", "UPDATE steps SET kind = 3 WHERE id = 8")
    result = kband.run("ablate", "out", "--json", status=(2,))
    assert "another hint" in result.stderr and "a kernel from --add" in result.stderr
    assert json.loads(result.stdout)["runs"] == 1
    assert kband.rows(folder / "p@first@1", "run")[0]["budget"] == 5


def test_runs_learn_from_each_other_only_when_asked(kband):
    kband.write("a.c", SLOW)
    kband.write("keen.ini", "priors = on")
    command = ("ablate", "a.c", *OUT, "--model", "none", "--budget", 0, "--seeds", 1)
    kband.run(*command, "--policies", "default,keen.ini")
    kband.run(*command, "--vary", "priors=on")
    for name, value in {"default": "off", "keen": "on", "default+priors=on": "on"}.items():
        policy = (kband.folder / f"out/a@{name}@1/policy.ini").read_text()
        assert policy.strip().endswith(f"priors = {value}")


def test_text_stays_text_in_the_spreadsheet_and_the_page(kband, synthetic, chromium):  # noqa: F811
    names = ['=HYPERLINK("x"),1', "007", "a;+1", MARKUP]
    folder = synthetic(("p", "<b>q"), names, final=lambda _, name, seed: seed + len(name))
    execute(folder / "p@007@1", "UPDATE steps SET strategy = ?", "@SUM(1)\n" + MARKUP)
    policies = kband.json("ablate", "out", "--csv", "a.csv", "--page", "a.html")
    with (kband.folder / "a.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["policy"] for row in rows] == [f"'{names[0]}", "'007", "a;'+1", f"'{MARKUP}"]
    assert [row["versus"] for row in rows[:2]] == ["", f"'{names[0]}"]
    assert all(column[0].isalpha() for column in rows[0])
    for row, policy in zip(rows, policies, strict=True):
        assert float(row["geomean_low"]) == pytest.approx(policy["geomean_low"])
        assert float(row["by_budget.4.geomean"]) == pytest.approx(policy["by_budget"][4]["geomean"])

    chromium.open(kband.folder / "a.html", width=390)
    assert [row[:2] for row in table(chromium, ".card")[:4]] == [
        [name, f"{each['geomean']:.2f}×{each['geomean_low']:.2f}–{each['geomean_high']:.2f}"]
        for name, each in zip(names, policies, strict=True)
    ]
    assert chromium.texts(".forest .badge") == [each["difference"] for each in policies[1:]]
    assert "Each of the 3 comparisons" in chromium.texts(".cautions")[0]
    assert len(chromium.texts(".band")) == len(names) + 1
    chromium.click("button", ".pane", "By dollars")
    chromium.click("button", ".pane", "007")
    assert "@SUM(1)\n" + MARKUP in chromium.texts("td") and "<b>q" in chromium.texts("td")
    assert not chromium.evaluate(
        "/NaN|undefined|Infinity/.test(document.body.children[0].innerHTML)"
    )
    assert chromium.texts("img, main script") == chromium.faults == []
    assert chromium.requests == [(kband.folder / "a.html").as_uri()]


def test_the_page_of_an_unfinished_ablation_says_so(kband, synthetic, chromium):  # noqa: F811
    folder = synthetic(("p",), ("first", "half"))
    for seed, cards in ((2, True), (1, False)):
        execute(folder / f"p@half@{seed}", "UPDATE run SET model = 'other'")
        kband.run("ablate", "out", "--page", "a.html", status=(2,))
        chromium.open(kband.folder / "a.html")
        assert chromium.texts("h1 .badge") == ["unfinished"]
        assert chromium.texts(".cautions li")[0].startswith("Unfinished")
        assert bool(chromium.texts(".card")) == cards
        assert chromium.texts(".band, .whisker") == chromium.faults == []
