"""The report, as Chromium shows it. Runs are scripted or synthetic; none is a search result."""

import base64
import json
import re
import shutil
import sys
import threading
import zlib
from contextlib import closing

import pytest
from harness import PROGRAM, ROOT, Kband
from model_server import ModelServer
from test_search import CONTRACT, kernel, optimize, reply

sys.path.append(str(ROOT))
from benchmarks.report.browser import CHROMIUM, Browser  # noqa: E402
from benchmarks.report.synthetic import TARGETS, execute, make_run, make_template  # noqa: E402

PAGE = "kband-report.html"
MARKUP = "</script><!--<script>document.title='run'</script><img src=x onerror=alert(1)>{{js}}"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return make_template(PROGRAM, tmp_path_factory.mktemp("template"))


@pytest.fixture
def synthetic(kband, template):
    return lambda name, steps=8: make_run(template, kband.folder / name, steps, seed=steps)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("chromium is not installed")
    with closing(Browser(tmp_path_factory.mktemp("profile"))) as browser:
        yield browser


@pytest.fixture
def show(kband, chromium):
    """Opens the report on some runs. It must ask for no other file, and log no fault."""

    def show(*runs, status=(0,), **look):
        kband.run("report", *runs, status=status)
        chromium.open(kband.folder / PAGE, **look)
        return chromium

    yield show
    assert chromium.faults == []
    assert chromium.requests == [(kband.folder / PAGE).as_uri()]


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A real search: a compile error, its repair, and a reply with no kernel."""
    kband = Kband(tmp_path_factory.mktemp("search"))
    problem = kband.write("slow.c", "// kband: case n=4096\n" + CONTRACT + kernel(1000))
    script = [reply(100, "missing"), reply(100), "I would rather not."]
    with ModelServer(script.__getitem__) as server:
        options = ("--budget", 3, "--width", 1, "--out", kband.folder)
        return optimize(kband, problem, server, *options, model="openai/gpt-5.4")


def index_of(page):
    packed = re.search('id="index">(.*)</script>', page.read_text())[1]
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def table(page, selector):
    rows = f"[...document.querySelectorAll('{selector} tbody tr')]"
    return page.evaluate(rows + ".map((row) => [...row.cells].map((cell) => cell.textContent))")


def pane(page, step, tab):
    """The text under one tab of an attempt."""
    page.evaluate(f"document.getElementById('step-{step}').open = true")
    page.wait_for(f"#step-{step} .attempt")
    page.click(f"#step-{step} button", f"#step-{step} .pane", tab)
    return page.texts(f"#step-{step} .pane")[0]


def enter(page, selector, value):
    field = f"document.querySelector('{selector}')"
    page.evaluate(f"{field}.value = '{value}'")
    for event in ("input", "change"):
        page.evaluate(f"{field}.dispatchEvent(new Event('{event}'))")


def change_verdicts(run, path, value):
    execute(run, "UPDATE candidates SET verdict = json_set(verdict, ?, json(?))", path, value)


def test_the_page_leads_with_the_terminals_figures(kband, searched, show):
    page = show(searched["run"])
    final = json.loads(kband.rows(searched["run"], "run")[0]["final"])
    assert page.texts(".advice p") == [
        f"Ship best.c: {searched['speedup']:.2f}× as fast as the original."
    ]
    assert page.texts(".advice code") == [searched["best"]]
    assert page.texts(".tile .value") == [
        f"{searched['speedup']:.2f}×",
        f"{min(case['speedup'] for case in final['cases']):.2f}×",
        f"{final['error']:.2f}",
        f"{searched['floor_us'] / searched['time_us']:.0%}",
        f"${searched['cost_usd']:.2f}",
    ]
    assert [row[1:3] for row in table(page, ".tiles + .card")] == [
        [f"{case['speedup']:.2f}×", f"{case['speedup_low']:.3f}–{case['speedup_high']:.3f}"]
        for case in final["cases"]
    ]
    assert ["k < 1000;" in line for line in page.texts(".removed")] == [True]
    assert ["k < 100;" in line for line in page.texts(".added")] == [False, True]
    assert "gives no flops, so there is no roofline" in page.texts(".pair")[0]


def test_every_attempt_opens_and_a_repair_is_no_new_pull(kband, searched, show):
    page = show(searched["run"])
    steps = kband.rows(searched["run"], "steps")
    for step, finding in zip(steps, ("missing", "n=2048", "code block"), strict=True):
        assert pane(page, step["id"], "Prompt") == step["prompt"]
        assert pane(page, step["id"], "Reply") == step["reply"]
        assert finding in pane(page, step["id"], "Verdict")
    pulled = {row[1]: row[2:4] for row in table(page, ".arms") if row[2] != "0"}
    # With one pull made, UCB adds nothing, and the arm that paid is pulled again.
    assert pulled == {steps[0]["strategy"]: ["2", f"{steps[1]['reward'] / 2:.2f}"]}


def test_hostile_text_stays_text(kband, synthetic, show):
    run = synthetic("<img src=x>\x1b[2J")
    hostile = MARKUP.encode() + b'\x1b]0;title\x07\x1b[31m \xff\xc3" \xe2\x80\xae \xe2\x82'
    shown = MARKUP + '␛]0;title␇␛[31m \ufffd\ufffd" ‹U+202e› \ufffd'
    execute(run, "UPDATE steps SET reply = CAST(?1 AS TEXT), prompt = CAST(?1 AS TEXT)", hostile)
    execute(run, "UPDATE candidates SET source = CAST(? AS TEXT) WHERE id", b"# idea: " + hostile)
    change_verdicts(run, "$.cases[0].shape", json.dumps(MARKUP))
    page = show(run)
    assert pane(page, 1, "Reply") == pane(page, 1, "Prompt") == shown
    assert shown in page.texts(".added")[0] and shown in page.texts(".lineage")[0]
    assert MARKUP in page.texts("td code")
    assert "<img src=x>␛[2J" in page.texts(".advice code")[0]
    assert page.texts("img, main script") == []
    assert page.texts("head title") == ["synthetic · kband report"]


def test_the_policy_stops_markup_and_loads(kband, synthetic, chromium):
    kband.run("report", synthetic("run"))
    with (kband.folder / PAGE).open("a") as page:
        page.write("<script>window.intruded = true</script>")
    chromium.open(kband.folder / PAGE)
    assert chromium.evaluate("window.intruded") is None
    assert chromium.evaluate("fetch('data:,').then(() => 'loaded', () => 'refused')") == "refused"
    with pytest.raises(RuntimeError, match="TrustedHTML"):
        chromium.evaluate("document.body.innerHTML = '<b>'")


def test_a_night_keeps_every_kind_of_run(kband, synthetic, show):
    good, waiting = synthetic("night/good", 12), synthetic("night/waiting")
    execute(waiting, "UPDATE run SET state = 'waiting'")
    execute(waiting, "UPDATE steps SET state = 0, candidate = -1, reply = NULL WHERE id = 8")
    execute(waiting, "UPDATE steps SET cost_usd = NULL")
    execute(waiting, "DELETE FROM candidates WHERE id = 8")
    for state in ("failed", "queued"):
        run = synthetic(f"night/{state}", 0)
        execute(run, "DELETE FROM candidates")
        execute(run, "UPDATE run SET state = ?, device = NULL", state)
    synthetic("night/unchanged", 0)
    synthetic("night/.new-draft")
    shutil.rmtree(synthetic("night/gutted") / "problem")
    kband.write("night/damaged/run.db", "not a database " * 20)

    page = show("night", good, status=(3,))
    outcomes = {row[0]: row[2] for row in table(page, ".runs")}
    expected = {"good": "ship", "waiting": "so far", "unchanged": "no gain", "failed": "failed"}
    expected["queued"] = "no verdict"
    assert len(table(page, ".runs")) == len(expected), "a run that is named twice counts once"
    assert all(outcomes[name].startswith(word) for name, word in expected.items()), outcomes
    damaged, gutted = page.texts(".cautions li")
    assert "night/damaged" in damaged and "not a database" in damaged and "night/gutted" in gutted
    cost = sum(step["cost_usd"] for step in kband.rows(good, "steps"))
    assert page.texts(".tile .value")[::3] == ["1 of 5", f"${cost:.2f}+"]

    for name, words in {
        "failed": "failed before any kernel was timed",
        "queued": "No kernel has been timed yet",
        "unchanged": "Keep the original",
        "waiting": "kband resume night/waiting",
    }.items():
        page.click(".runs a", ".advice", name)
        assert words in page.texts("main")[0]
        page.click(".back", ".runs")
    enter(page, "select", "Needing attention first")
    assert page.texts(".runs a")[0] == "failed"
    enter(page, "input", "WAIT")
    assert page.texts(".runs a") == ["waiting"]
    page.click(".runs a", ".advice")
    assert pane(page, 8, "Prompt").startswith("Synthetic prompt 8")


def test_a_failed_run_gives_its_cause(kband, synthetic, show):
    problem = kband.write("broken.c", CONTRACT + kernel(1, "undeclared"))
    (run,) = kband.json("submit", problem, env={"KBAND_HOME": str(kband.folder / "home")})
    assert kband.json("resume", run["run"], status=(2,))[0]["state"] == "failed"
    assert "undeclared" in show(run["run"]).texts(".cause pre")[0]
    (gist,) = show(run["run"], synthetic("other")).texts(".runs .gist")
    assert "broken.c" in gist


def test_an_edit_is_the_users_and_an_early_stop_has_its_reason(synthetic, show):
    run = synthetic("run")
    execute(run, "UPDATE steps SET kind = 3, strategy = NULL, decision = NULL WHERE id = 8")
    execute(run, """UPDATE run SET final = '{"stopped": "it is at the limit"}'""")
    page = show(run)
    assert page.texts("#step-8 .key") == ["your edit"]
    assert "7 model calls" in page.texts(".tiles")[0]
    assert page.texts(".notice") == ["It stopped with budget left: it is at the limit."]


def test_optional_findings_and_cautions_are_shown(synthetic, show):
    run = synthetic("run")
    assert show(run).texts(".cautions li") == []
    for path, value in {
        "$.rivals": [{"name": "torch.compile", "time_us": 1500, "speedup": 1.25}],
        "$.tf32": "on",
        "$.error": 4,
        "$.other_data": {"sorted": 0.3, "repeated": 2},
        "$.cases[0].kernels": [{"name": "gemm", "share": 0.9}, {"name": "relu", "share": 0.1}],
        "$.cases[1].captured": False,
    }.items():
        change_verdicts(run, path, json.dumps(value))
    page = show(run)
    assert ["torch.compile", "1.25×", "1.50\xa0ms"] in table(page, ".card")
    assert "gemm 90%, relu 10%" in page.texts("td")[0]
    expected = ("4.00 times", "TF32", "sorted data: 0.30×", "n=1048576 it was timed as plain calls")
    for words, caution in zip(expected, page.texts(".cautions li"), strict=True):
        assert words in caution
    change_verdicts(run, "$.error", "0.9")
    assert "other inputs may exceed it" in show(run).texts(".cautions li")[0]


def test_the_pictures_of_a_long_run_match_its_rows(kband, synthetic, show):
    run = synthetic("run", 230)
    with (run / "policy.ini").open("a") as policy:
        policy.write("\nstrategies = " + "+".join(TARGETS))
    steps, candidates = kband.rows(run, "steps"), kband.rows(run, "candidates")
    correct = sum(json.loads(row["verdict"])["verdict"] == "ok" for row in candidates)
    page = show(run, width=390, dark=True)
    for label, kernels in {"model calls": 231, "Family": 231, "slowest": correct}.items():
        assert len(set(page.texts(f"[aria-label*='{label}'] circle"))) == kernels
    assert [row[3] for row in table(page, ".pair > :last-child")] == ["15", "15"], "5 × 3 TB/s"
    assert not page.evaluate(
        "/NaN|undefined|Infinity/.test(document.body.firstElementChild.innerHTML)"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    arms = [
        (cluster, name)
        for cluster in range(3)
        for name in json.loads(steps[0]["decision"])[0]["arms"]
    ]
    decisions = [json.loads(step["decision"]) for step in steps]
    for (cluster, name), row in zip(arms, table(page, ".arms"), strict=True):
        pulls = [s for s in steps if (s["cluster"], s["strategy"]) == (cluster, name)]
        masked = sum(not decision[cluster]["arms"][name]["open"] for decision in decisions)
        assert [row[1], row[2], row[4]] == [name, str(len(pulls)), f"{masked / 230:.0%}"]

    page.click("circle", "#step-229 .attempt", "Step 229 ")
    assert pane(page, 229, "Reply") == steps[228]["reply"]
    page.click(".pager button", "#step-101", "Previous")
    assert len(page.texts("summary")) == 100
    enter(page, ".attempts select + select", "crash")
    assert len(page.texts("summary")) == sum('"crash"' in row["verdict"] for row in candidates) > 0


def test_a_run_is_read_while_kband_works_on_it(kband):
    asked, released = threading.Event(), threading.Event()

    def answer(_):
        asked.set()
        released.wait(120)
        return "No."

    problem = kband.write("slow.c", CONTRACT + kernel(100))
    arguments = ("optimize", problem, "--model", "openai/test", "--budget", 1)
    with ModelServer(answer) as server, kband.start(*arguments, env=server.env) as search:
        try:
            assert asked.wait(120)
            kband.run("report", "kband-runs")
        finally:
            released.set()
        search.communicate(timeout=120)
    assert search.returncode == 0
    (run,) = index_of(kband.folder / PAGE)["runs"]
    assert (run["state"], run["model_calls"], run["winner"]) == ("running", 0, 0)


def test_only_a_flag_chooses_the_file_or_replaces_another_kind(kband, synthetic):
    run = synthetic("run")
    for _ in range(2):
        result = kband.json("report", run, env={"KBAND_OUT": "elsewhere"})
        assert result == [{"report": PAGE, "runs": 1, "unreadable": 0}]
    kband.write(PAGE, "mine")
    assert "is not a report" in kband.run("report", run, status=(2,)).stderr
    assert (kband.folder / PAGE).read_text() == "mine"
    for path in (PAGE, "new/page.html"):
        assert kband.run("report", run, "--out", path).stdout == f"{path}: 1 run\n"
        assert len(index_of(kband.folder / path)["runs"]) == 1


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ((), 2, "name a run"),
        (("nowhere",), 2, "nowhere is not a run folder"),
        (("run/problem",), 2, "no report was written"),
        (("run", "--out", "run"), 2, "run is not a plain file"),
        (("run", "--out", "run/run.db/page.html"), 3, "cannot create run/run.db"),
    ],
)
def test_bad_usage_names_its_cause(kband, synthetic, arguments, status, cause):
    synthetic("run", 0)
    assert cause in kband.run("report", *arguments, status=(status,)).stderr
    assert not (kband.folder / PAGE).exists()
