// Chooses the view: an ablation's, or for runs the one in the address: #run=N or #run=N&step=M.

async function loadRun(summary) {
  const run = { ...summary, ...(await loadBlock(`search-${summary.number}`)) };
  run.correct = run.candidates.filter(isRight);
  for (const step of run.steps) {
    step.kernel = run.candidates[step.candidate];
    if (step.kernel) step.kernel.step = step;
  }
  return run;
}

function runView(run, alone) {
  const attempts = attemptsCard(run);
  const node = html("div",
    !alone && html("a.back", { href: "#" }, "← All runs"),
    shipView(run),
    run.verdict && [
      html("h2", "The search"),
      run.judged > 0 && [progressCard(run), treeCard(run)],
      html("div.pair", run.correct.length > 1 && clusterCard(run), rooflineCard(run)),
      armCard(run),
    ],
    run.steps.length > 0 && [html("h2", "Attempts"), attempts.card]);
  return { node, number: run.number, reveal: attempts.reveal };
}

async function showRuns(main, index) {
  for (const run of index.runs) run.folder = run.run;
  const alone = index.runs.length + index.unreadable.length === 1;
  // Kept, so that coming back finds the list as it was left.
  const night = !alone && { node: nightView(index) };
  let view;
  async function route() {
    const { hash } = location;
    const address = new URLSearchParams(hash.slice(1));
    const summary = index.runs.find((run) => alone || run.number === +address.get("run"));
    if (!view || view.number !== summary?.number) {
      const next = summary ? runView(await loadRun(summary), alone) : night;
      if (hash !== location.hash) return;
      view = next;
      document.title = phrases(summary?.problem, "kband report");
      fill(main, view.node);
      if (summary) scrollTo(0, 0);
    }
    if (address.has("step")) view.reveal?.(+address.get("step"));
  }
  addEventListener("hashchange", route);
  // A link to the present address changes nothing by itself.
  addEventListener("click", ({ target }) => {
    if (target.closest("a")?.getAttribute("href") === location.hash) route();
  });
  await route();
}

async function start() {
  const main = document.querySelector("main");
  const index = await loadBlock("index");
  fill(document.querySelector("footer"),
    `Written by kband ${index.version} on ${new Date(index.written_ms).toLocaleString()}`);
  if (!index.policies) return showRuns(main, index);
  document.title = "kband ablation";
  fill(main, ablationView(index));
}

// A damaged file or run must say so, and not leave the last view standing.
addEventListener("unhandledrejection", ({ reason }) =>
  document.querySelector("main").prepend(cautionList([`This could not be shown: ${reason}`])));
start();
