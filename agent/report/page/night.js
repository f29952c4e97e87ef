// Several runs at a glance.

function nightTiles(runs) {
  const ready = runs.filter((run) => isWin(run) && run.state === "done");
  const timed = runs.filter((run) => run.verdict);
  const geomean = Math.exp(sum(timed.map((run) => Math.log(run.verdict.speedup))) / timed.length);
  const states = distinct(runs.map((run) => run.state)).map((state) =>
    `${count(runs.filter((run) => run.state === state).length, "run")} ${state}`);
  const priced = runs.filter((run) => run.cost_usd != null);
  const unpriced = runs.length - priced.length;
  const spent = sum(priced.map((run) => run.cost_usd));
  const doubtful = ready.filter((run) => runCautions(run).length).length;
  return html("dl.tiles",
    tile("Ready to ship", `${whole(ready.length)} of ${whole(runs.length)}`,
      doubtful ? `${whole(doubtful)} of them with cautions` : "finished, and surely faster"),
    tile("Speed-up", times(geomean), `geometric mean of ${count(timed.length, "timed run")}`),
    tile("Kernels judged", whole(sum(runs.map((run) => run.judged))), states.join(", ")),
    tile("Cost", unpriced && !spent ? "unknown" : dollars(spent) + (unpriced ? "+" : ""),
      phrases(count(sum(runs.map((run) => run.model_calls)), "model call"),
        unpriced && `${count(unpriced, "run")} unpriced`)),
  );
}

function runTable(runs, nameOf) {
  const name = (run) => html("a", { href: `#run=${run.number}` }, nameOf(run.folder));
  const outcome = (run) => {
    const { tone, word } = advice(run);
    const warnings = runCautions(run);
    return [
      badge(tone, word), ![word, "done"].includes(run.state) && badge("plain", run.state),
      warnings.length > 0 && html("span.badge.warn", { title: visible(warnings.join("\n")) },
        count(warnings.length, "caution")),
      run.note && html("p.note.gist", { title: visible(run.note) }, run.note.split("\n")[0]),
    ];
  };
  return table([
    { title: "Run", cell: name },
    numbers("Speed-up", (run) => html("b", times(run.verdict?.speedup))),
    { title: "Outcome", cell: outcome },
    numbers("95% interval", (run) => interval(run.verdict ?? {})),
    numbers("Worst case", (run) => times(worstCase(run)?.speedup)),
    numbers("Error", (run) => decimal(run.verdict?.error)),
    numbers("Time", (run) => duration(run.verdict?.time_us)),
    numbers("Share of floor", ({ verdict }) => (verdict ? meter(floorShare(verdict)) : NONE)),
    numbers("Calls", (run) => whole(run.model_calls)),
    numbers("Cost", (run) => dollars(run.cost_usd)),
  ], runs);
}

const highest = (score) => (a, b) => (score(b) || 0) - (score(a) || 0);
const RUN_ORDERS = {
  "Fastest first": highest((run) => run.verdict?.speedup),
  "Needing attention first":
    highest((run) => 4 * (run.state === "failed") + 2 * (run.state !== "done")
      + (runCautions(run).length > 0)),
  "Furthest from the floor first": highest((run) => 1 / floorShare(run.verdict)),
  "Dearest first": highest((run) => run.cost_usd),
  "By name": (a, b) => a.folder.localeCompare(b.folder, "en", { numeric: true }),
};

function nightView({ runs, unreadable }) {
  const holder = html("div.runs");
  const order = select("Order", Object.keys(RUN_ORDERS), list);
  const search = html("input",
    { type: "search", placeholder: "Find a run", "aria-label": "Find a run", oninput: list });
  const namesClash = new Set(runs.map((run) => baseName(run.folder))).size < runs.length;
  const draw = (page) => runTable(page, namesClash ? String : baseName);
  function list() {
    const wanted = search.value.toLowerCase();
    const found = runs.filter((run) => run.folder.toLowerCase().includes(wanted));
    fill(holder, paged(found.sort(RUN_ORDERS[order.value]), draw));
  }
  list();
  const all = (member) => distinct(runs.map((run) => run[member]).filter(Boolean)).join(", ");
  return html("div",
    html("header", html("h1", count(runs.length, "run")),
      note(phrases(all("device"), `model ${all("model")}`))),
    cautionList(unreadable.map(({ folder, cause }) =>
      [html("b", `${folder} could not be read. `), cause])),
    nightTiles(runs),
    html("section.card", html("div.controls", search, order), holder,
      note("Error is the largest seen, in tolerances. The floor is the least time that the "
        + "device's measured rates allow; it is an estimate, and can be beaten by a little.")));
}
