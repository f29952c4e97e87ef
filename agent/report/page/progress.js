// The best speed-up so far, against what was spent.

function progressCard(run) {
  // With no model, a step is what the budget counts.
  const byCalls = run.model_calls > 0;
  let calls = 0;
  const spent = run.candidates.map(({ step }) =>
    byCalls ? (calls += step && step.kind !== "tuning" ? 1 : 0) : step?.id ?? 0);
  const end = byCalls ? run.model_calls : run.steps.length;
  const records = run.correct.filter((kernel) => kernel.promoted);
  const atFloor = run.verdict.baseline_us / run.verdict.floor_us;
  const speedups = run.correct.map((kernel) => kernel.speedup);
  // A floor that is far off would flatten the rest.
  const showFloor = atFloor < 3 * most(speedups);

  const marks = (x, y, box) => [
    showFloor && [
      svg("path.limit", { d: `M${box.left},${y(atFloor)}H${box.right}` }),
      svg("text", { x: box.left, y: y(atFloor) - 8 }, `the floor: ${times(atFloor)}`),
    ],
    svg("path.record", {
      d: `M${x(0)},${y(records[0].speedup)}`
        + records.map((kernel) => `H${x(spent[kernel.id])}V${y(kernel.speedup)}`).join("")
        + `H${x(end)}`,
    }),
    bestOnTop(run, run.candidates).map((kernel) =>
      kernelMark(run, kernel, x(spent[kernel.id]),
        kernel.verdict === "ok" ? y(kernel.speedup) : box.bottom)),
  ];
  return card("Best so far", "Each dot is a kernel, and opens its attempt.",
    plot(byCalls ? "model calls" : "steps", linearAxis([0, end], { integers: true, format: whole }),
      "speed-up", speedupAxis([1, ...speedups, showFloor ? atFloor : 1]), marks),
    strategyLegend(run));
}
