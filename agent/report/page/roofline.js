// The baseline and the best kernel, against what the device can do.

function bandwidthTable(cases) {
  const rate = (us) => (each) =>
    `${whole(+(each.bytes / each[us] / 1e3).toPrecision(3))} GB/s`;
  return table([
    { title: "Case", cell: (each) => html("code", each.shape) },
    numbers("Baseline", rate("baseline_us")),
    numbers("Best kernel", rate("time_us")),
    numbers("A plain copy", rate("memory_us")),
  ], cases);
}

function rooflinePlot(cases) {
  const [first] = cases;
  const peak = first.flops / first.compute_us / 1e3;
  const bandwidth = first.bytes / first.memory_us / 1e3;
  const ridge = peak / bandwidth;
  const intensity = (each) => each.flops / each.bytes;
  const rates = (each) => [each.baseline_us, each.time_us].map((us) => each.flops / us / 1e3);
  const left = least([ridge, ...cases.map(intensity)]) / 5;
  const right = most([ridge, ...cases.map(intensity)]) * 5;
  const marks = (x, y) => [
    svg("path.roof", { d: `M${x(left)},${y(left * bandwidth)}L${x(ridge)},${y(peak)}H${x(right)}` }),
    svg("text.end", { x: x(right), y: y(peak) - 10 },
      `roof: ${whole(Math.round(bandwidth))} GB/s, ${whole(Math.round(peak))} GFLOP/s`),
    cases.map((each, at) => {
      const cx = x(intensity(each));
      const [before, after] = rates(each);
      const style = { color: paletteColour(at) };
      const dot = (spec, rate) => svg(spec, { cx, cy: y(rate), r: 5.5, style },
        svg("title", `${each.shape}: ${short(rate)} GFLOP/s`));
      return [
        svg("path.branch", { d: `M${cx},${y(before)}V${y(after)}`, style }),
        dot("circle.rejected", before), dot("circle.right", after),
      ];
    }),
  ];
  return [
    plot("flops for each byte", logAxis([left, right]),
      "GFLOP/s", logAxis([left * bandwidth, peak, ...cases.flatMap(rates)]), marks),
    html("div.legend", cases.map((each, at) => swatch(paletteColour(at), each.shape))),
  ];
}

function rooflineCard(run) {
  const cases = run.verdict.cases.map((figures, at) => ({ ...figures, ...run.work[at] }));
  const counted = cases.filter((each) => each.compute_us > 0 && each.memory_us > 0);
  if (counted.length)
    return card("Roofline", "A ring is the baseline, and a dot the best kernel.",
      rooflinePlot(counted));
  return card("Roofline",
    ["This problem gives no flops, so there is no roofline; a ", html("code", "kband: flops"),
      " line would add one. Here is the rate at which it moves the bytes that it must."],
    bandwidthTable(cases));
}
