// Curves of ratios, each with a band for its interval.

// The start is left out where it can be, since the first gain would flatten all the rest.
const seriesOf = ({ policy, colour }, points, name) => ({
  name: policy,
  colour,
  points: points.slice(points.length > 2 ? 1 : 0)
    .map((point) => ({ at: point.at, ...estimateIn(point, name) })),
});

// With two or three problems an interval can span orders of magnitude, and would flatten the rest.
const MOST_ROOM_FOR_BANDS = 2;

// `within` is `share`, held to the picture.
function ratioAxis(estimates) {
  const means = estimates.map(({ mean }) => mean);
  const bounds = estimates.flatMap(({ mean, low, high }) => [low ?? mean, high ?? mean]);
  const ends = [
    Math.max(least(bounds), least(means) / MOST_ROOM_FOR_BANDS),
    Math.min(most(bounds), most(means) * MOST_ROOM_FOR_BANDS),
  ];
  const scale = ends[1] / ends[0] > 5 ? logAxis : linearAxis;
  const axis = scale(ends, { format: (tick) => `${figure(tick)}×` });
  return { ...axis, within: (ratio) => Math.min(Math.max(axis.share(ratio), 0), 1) };
}

// Every other tick, if the labels would touch.
const spaced = ({ ticks }, width) =>
  ticks.filter((_, at) => width / ticks.length > 44 || at % 2 === 0);

function bandPlot(xTitle, xOptions, yTitle, series, level) {
  const points = series.flatMap((each) => each.points);
  const xAxis = linearAxis(points.map(({ at }) => at), xOptions);
  const yAxis = ratioAxis(level ? [...points, { mean: level }] : points);
  return plot(xTitle, xAxis, yTitle, yAxis, (x, y, box) => {
    const trace = (list, member) => list.map((point) =>
      `${x(point.at)},${Math.min(Math.max(y(point[member]), box.top), box.bottom)}`);
    const label = (name, { at, mean, low, high }) => phrases(name, xAxis.format(at), times(mean),
      low != null && `95%: ${decimal(low)}–${decimal(high)}`);
    return [
      series.map(({ colour, points: own }) => own[0].low != null && svg("path.band", {
        d: `M${[...trace(own, "high"), ...trace(own, "low").reverse()].join("L")}Z`,
        // Fainter when there are many, which would add up to mud.
        style: { color: colour, opacity: Math.min(0.14, 0.36 / series.length) },
      })),
      level && svg("path.limit", { d: `M${box.left},${y(level)}H${box.right}` }),
      series.map(({ name, colour, points: own }) => svg("g", { style: { color: colour } },
        svg("path.curve", { d: `M${trace(own, "mean").join("L")}` }),
        own.map((point) => svg("circle.dot", { cx: x(point.at), cy: y(point.mean), r: 3.2 },
          svg("title", label(name, point)))))),
    ];
  });
}
