// The top of a run's page: what to ship.

function headlineTiles(run) {
  const { verdict } = run;
  const worst = worstCase(run);
  const spent = run.input_tokens > 0 && tokens(run);
  const cost = tile("Cost", dollars(run.cost_usd),
    phrases(count(run.model_calls, "model call"), spent));
  if (!verdict) return html("dl.tiles", cost);
  return html("dl.tiles",
    tile("Speed-up", times(verdict.speedup),
      isOwnBaseline(run) ? "It is its own baseline" : `95%: ${interval(verdict)}`),
    tile("Worst case", times(worst?.speedup), worst?.shape),
    tile("Numerical error", decimal(verdict.error), "of the tolerance, at most"),
    tile("Share of the floor", percent(floorShare(verdict)),
      `${duration(verdict.time_us)} against ${duration(verdict.floor_us)}`
        + (verdict.memory_only_floor ? " (memory only)" : "")),
    cost,
  );
}

function unfinishedNotice(run) {
  if (run.state === "done" || run.state === "failed") return false;
  const folder = /^[\w./-]+$/.test(run.folder)
    ? run.folder
    : `'${run.folder.replaceAll("'", "'\\''")}'`;
  return html("p.notice",
    `This run was ${run.state} when the page was written. `,
    run.winner > 0 && "Its best kernel has not had the final, thorough check. ",
    "If no kband is working on it, go on with ", html("code", `kband resume ${folder}`), ".");
}

function shipView(run) {
  const { tone, text } = advice(run);
  return [
    html("header",
      html("h1", run.problem, " ", badge(run.state === "failed" ? "bad" : "plain", run.state)),
      note(phrases(run.device, `model ${run.model}`, `policy ${run.policy}`,
        `budget ${whole(run.budget)}`, `${count(run.judged, "kernel")} judged`,
        `${count(run.knob_trials, "knob setting")} tried`))),
    html(`div.advice.${tone}`, html("p", text), html("code", run.best ?? run.folder)),
    run.note && html("div.notice.cause", html("b", "Why it stopped"), plainText(run.note)),
    run.stopped && html("p.notice", `It stopped with budget left: ${run.stopped}.`),
    unfinishedNotice(run),
    cautionList(runCautions(run)),
    headlineTiles(run),
    run.verdict && card("Each case", null, verdictView(run.verdict, !isOwnBaseline(run))),
    run.winner > 0 && card("What changed", null, tabs({
      "Diff against the original": () => diffView(run.start_source, run.best_source),
      "Best kernel": () => plainText(run.best_source),
      "Original": () => plainText(run.start_source),
    })),
  ];
}
