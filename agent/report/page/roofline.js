// The baseline and the best kernel, against what the device can do.

const teraflops = (work, us) => work.flops / us / 1e6;
const gigabytes = (work, us) => work.bytes / us / 1e3;

const rateTable = (cases, unit, rate, name) =>
  table([
    { title: unit, cell: name },
    numbers("Baseline", (each) => figure(rate(each, each.baseline_us))),
    numbers("Best", (each) => html("b", figure(rate(each, each.time_us)))),
    numbers("Roof", (each) => figure(rate(each, Math.max(each.memory_us, each.compute_us)))),
  ], cases);

function rooflinePlot(cases) {
  const peak = teraflops(cases[0], cases[0].compute_us);
  const slope = gigabytes(cases[0], cases[0].memory_us) / 1e3;
  const ridge = peak / slope;
  const intensity = (each) => each.flops / each.bytes;
  const rates = (each) => [each.baseline_us, each.time_us].map((us) => teraflops(each, us));
  const left = least([ridge, ...cases.map(intensity)]) / 5;
  const right = most([ridge, ...cases.map(intensity)]) * 5;
  const marks = (x, y) => [
    svg("path.roof", { d: `M${x(left)},${y(left * slope)}L${x(ridge)},${y(peak)}H${x(right)}` }),
    svg("text.end", { x: x(right), y: y(peak) - 10 },
      `${figure(slope * 1e3)} GB/s, ${figure(peak)} TFLOP/s`),
    cases.map((each) => {
      const [cx, style] = [x(intensity(each)), { color: each.colour }];
      const [before, after] = rates(each).map(y);
      return [
        svg("path.branch", { d: `M${cx},${before}V${after}`, style }),
        svg("circle.ring", { cx, cy: before, r: 5.5, style }),
        svg("circle.dot", { cx, cy: after, r: 5.5, style }),
      ];
    }),
  ];
  return plot("flops for each byte", logAxis([left, right]),
    "TFLOP/s", logAxis([left * slope, peak, ...cases.flatMap(rates)]), marks);
}

function bandwidthPlot(cases) {
  const bar = (label, each, us) =>
    html("div.bar", html("span.note", label), meter(each.memory_us / us));
  return cases.map((each) => html("div", html("code", each.shape),
    bar("baseline", each, each.baseline_us), bar("best", each, each.time_us)));
}

function rooflineCard(run) {
  const cases = run.verdict.cases.map((figures, at) =>
    ({ ...figures, ...run.work[at], colour: paletteColour(at) }));
  if (isOwnBaseline(run)) for (const each of cases) each.baseline_us = each.time_us;
  const counted = cases.filter((each) => each.compute_us > 0);
  if (counted.length)
    return card("Roofline", "A ring is the baseline, and a dot the best kernel.",
      rooflinePlot(counted),
      rateTable(counted, "TFLOP/s", teraflops, (each) => swatch(each.colour, each.shape)));
  return card("Roofline",
    ["This problem gives no flops, so there is no roofline; a ", html("code", "kband: flops"),
      " line would add one. Here is its memory rate, as a share of a plain copy's."],
    bandwidthPlot(cases), rateTable(cases, "GB/s", gigabytes, (each) => html("code", each.shape)));
}
