// The judge's findings on one kernel: the winner, or any attempt.

const cautionList = (lines) =>
  lines.length > 0 && html("ul.cautions", lines.map((line) => html("li", line)));

function caseDetails(figures) {
  const kernels = figures.kernels?.map(({ name, share }) => `${name} ${percent(share)}`);
  const details = phrases(
    figures.knobs,
    figures.registers && count(figures.registers, "register"),
    figures.spill_bytes && `${count(figures.spill_bytes, "byte")} spilled`,
    figures.scratch_bytes && `${count(figures.scratch_bytes, "byte")} of scratch`,
  );
  return [details && note(details), kernels?.length > 0 && note("Time in: ", kernels.join(", "))];
}

function caseTable(cases, withSpeedups) {
  const worst = withSpeedups && cases.length > 1 && least(cases.map((each) => each.speedup));
  const name = (each) => [
    html("code", each.shape), " ", each.speedup === worst && badge("plain", "worst"),
    caseDetails(each),
  ];
  return html("div.cases", table([
    { title: "Case", cell: name },
    withSpeedups && numbers("Speed-up", (each) => html("b", times(each.speedup))),
    withSpeedups && numbers("95% interval", interval),
    numbers("Time", (each) => duration(each.time_us)),
    withSpeedups && numbers("Baseline", (each) => duration(each.baseline_us)),
    numbers("Floor", (each) => duration(each.floor_us)),
    numbers("Share of floor", (each) => meter(floorShare(each))),
  ], cases));
}

const rivalTable = (rivals) =>
  table([
    { title: "Rival", cell: (rival) => html("code", rival.name) },
    numbers("Speed-up over it", (rival) => html("b", times(rival.speedup))),
    numbers("Its time", (rival) => duration(rival.time_us)),
  ], rivals);

function verdictView(verdict, withSpeedups = true) {
  if (verdict.verdict !== "ok")
    return [
      plainText(verdict.message),
      verdict.hidden_shape && note(`At the hidden shape ${verdict.hidden_shape}`),
      verdict.seed && note(`Seed ${verdict.seed}`),
    ];
  const otherData = Object.entries(verdict.other_data ?? {});
  return [
    caseTable(verdict.cases ?? [], withSpeedups),
    verdict.rivals?.length > 0 && rivalTable(verdict.rivals),
    note(phrases(
      `Largest error ${decimal(verdict.error)} of the tolerance`,
      ...otherData.map(([data, speedup]) => `${times(speedup)} on ${data} data`),
      verdict.sanitizers?.length && `passed ${verdict.sanitizers.join(" and ")}`,
      verdict.tf32 && `TF32 ${verdict.tf32}`,
      verdict.compiler && `built by ${verdict.compiler}`,
      verdict.seed && `seed ${verdict.seed}`,
    )),
  ];
}
