// Every step, which opens to its prompt, reply and verdict.

function stepOutcome(step) {
  if (step.kernel) return step.kernel.verdict ?? "unknown";
  return step.credited ? "no gain" : "pending";
}

function stepGist(step) {
  if (step.kind === "tuning") return `Knobs tuned: ${count(step.trials, "setting")} tried.`;
  if (step.kernel) return step.kernel.gist;
  return step.replied ? "Waiting for the judge." : "Waiting for the model.";
}

async function loadTexts(run, step) {
  const at = run.steps.indexOf(step);
  const within = at % run.steps_per_block;
  return (await loadBlock(`texts-${run.number}-${at - within}`))[within];
}

async function attemptBody(run, step) {
  const { prompt, reply, source, verdict } = await loadTexts(run, step);
  const origin = run.candidates[step.parent]?.step;
  const parentSource = origin ? (await loadTexts(run, origin)).source : run.start_source;
  const from = origin
    ? html("a", { href: stepLink(run, origin) }, `step ${origin.id}`)
    : "the start";
  const facts = phrases(
    step.strategy && `cluster ${step.cluster}`,
    step.repairs && `repairs step ${step.repairs}`,
    step.credited && `reward ${decimal(step.reward)}`,
    step.trials && `${count(step.trials, "knob setting")} tried`,
    step.input_tokens && tokens(step),
    step.replied && step.asks_model && `cost ${dollars(step.cost_usd)}`,
  );
  return html("div.attempt",
    note("From ", from, facts && ` · ${facts}`),
    tabs({
      "Verdict": verdict && (() => [cautionList(cautions(verdict)), verdictView(verdict)]),
      "Prompt": prompt != null && (() => plainText(prompt)),
      "Reply": step.asks_model && reply != null && (() => plainText(reply)),
      "Diff against parent": source && (() => diffView(parentSource, source)),
      "Kernel": source && (() => plainText(source)),
      "System prompt": prompt != null && (() => plainText(run.instructions)),
    }));
}

function attemptRow(run, step, open) {
  const outcome = stepOutcome(step);
  const summary = html("summary",
    html("span.note", step.id),
    stepKey(run, step),
    html("span", outcome === "ok"
      ? html("b", times(step.kernel.speedup))
      : badge(step.kernel ? "bad" : "plain", outcome.replace("_", " "))),
    html("span.gist",
      outcome === "ok" && step.kernel.promoted
        && badge("good", step.kernel.id === run.winner ? "best" : "new best"),
      step.repairs > 0 && badge("plain", "repair"), stepGist(step)));
  const row = html("details", { id: `step-${step.id}`, open: open ? "" : null }, summary);
  const load = async () => row.append(await attemptBody(run, step));
  row.addEventListener("toggle", load, { once: true });
  return row;
}

// Returns the card, and a function that opens one step in it.
function attemptsCard(run) {
  const holder = html("div");
  const filters = [
    { all: "All strategies", of: stepName },
    { all: "All verdicts", of: stepOutcome },
  ];
  function list(opened) {
    const steps = run.steps.filter((step) =>
      filters.every(({ all, of, menu }) => [all, of(step)].includes(menu.value)));
    const draw = (page) => page.map((step) => attemptRow(run, step, step === opened));
    fill(holder, paged(steps, draw, Math.max(steps.indexOf(opened), 0)));
  }
  for (const filter of filters) {
    const options = [filter.all, ...distinct(run.steps.map(filter.of))];
    filter.menu = select(filter.all, options, () => list());
  }
  function reveal(id) {
    for (const { menu } of filters) menu.selectedIndex = 0;
    list(run.steps.find((step) => step.id === id));
    document.getElementById(`step-${id}`)?.scrollIntoView();
  }
  list();
  const menus = html("div.controls", filters.map((filter) => filter.menu));
  return { card: html("section.card.attempts", menus, holder), reveal };
}
