// The best speed-up so far, against what was spent.

// The closer view has the kernels that reach this share of the best one's speed.
const NEAR_THE_BEST = 0.85;

function progressPlot(run, kernels) {
  // With no model, a step is what the budget counts.
  const byCalls = run.model_calls > 0;
  let calls = 0;
  const spent = run.candidates.map(({ step }) =>
    byCalls ? (calls += step?.asks_model ? 1 : 0) : step?.id ?? 0);
  const end = byCalls ? run.model_calls : run.steps.length;
  const correct = kernels.filter(isRight);
  const records = correct.filter((kernel) => kernel.promoted);
  const speedups = correct.map((kernel) => kernel.speedup);
  const atFloor = run.verdict.baseline_us / run.verdict.floor_us;
  // A floor that is far off would flatten the rest.
  const floors = atFloor / most(speedups) < most(speedups) / least(speedups) ? [atFloor] : [];
  const axis = most(speedups) / least(speedups) > 10 ? logAxis : linearAxis;

  const marks = (x, y, box) => [
    floors.map((floor) => [
      svg("path.limit", { d: `M${box.left},${y(floor)}H${box.right}` }),
      svg("text.end", { x: box.right, y: 12 }, `dashed: the floor, ${times(floor)}`),
    ]),
    svg("path.record", {
      d: `M${x(spent[records[0].id])},${y(records[0].speedup)}`
        + records.map((kernel) => `H${x(spent[kernel.id])}V${y(kernel.speedup)}`).join("")
        + `H${x(end)}`,
    }),
    bestOnTop(run, kernels).map((each) =>
      kernelMark(run, each, x(spent[each.id]), isRight(each) ? y(each.speedup) : box.bottom)),
  ];
  return plot(byCalls ? "model calls" : "steps", linearAxis([0, end], { integers: true }),
    "speed-up", axis([...speedups, ...floors], { format: (tick) => `${figure(tick)}×` }), marks);
}

function progressCard(run) {
  const near = run.correct.filter(({ speedup }) => speedup >= NEAR_THE_BEST * run.verdict.speedup);
  return card("Best so far",
    "A dot is a kernel, and opens its attempt. One above the line was not confirmed as faster.",
    tabs({
      "Every kernel": () => progressPlot(run, run.candidates),
      "Near the best": near.length > 1 && (() => progressPlot(run, near)),
    }),
    strategyLegend(run));
}
