// The clusters of correct kernels, and the load that decided each one's mask.

const FEATURES = {
  "registers": (kernel) => kernel.registers,
  "shared bytes": (kernel) => kernel.shared_bytes,
  "block size": (kernel) => kernel.block_size,
  "occupancy, %": (kernel) => Math.round(100 * kernel.occupancy),
  "cluster": (kernel) => kernel.cluster,
};

function clusterPlot(run, feature) {
  const value = (kernel) => FEATURES[feature](kernel) || 0;
  // By rank, since a search ends with many kernels of nearly one speed.
  const ranked = [...run.correct].sort((a, b) => a.speedup - b.speedup);
  const ranks = new Map(ranked.map((kernel, rank) => [kernel, rank]));
  const byRank = linearAxis([...ranks.values()],
    { integers: true, format: (rank) => ranked[rank] && times(ranked[rank].speedup) });
  const marks = (x, y) => bestOnTop(run, ranked).map((kernel) =>
    kernelMark(run, kernel, x(ranks.get(kernel)), y(value(kernel)), paletteColour(kernel.cluster)));
  return plot("kernels, from slowest to fastest", byRank,
    feature, linearAxis(ranked.map(value), { integers: true }), marks);
}

function clusterTable(run) {
  const masks = run.steps.findLast((step) => step.masks.length)?.masks ?? [];
  const numbered = distinct(run.correct.map((kernel) => kernel.cluster)).sort((a, b) => a - b);
  const clusters = numbered.map((number) => ({
    number,
    speedups: run.correct.filter((each) => each.cluster === number).map((each) => each.speedup),
    signature: run.candidates[masks.find((mask) => mask.cluster === number)?.profiled]?.signature,
  }));
  const load = (unit) => numbers(unit.toUpperCase(), ({ signature }) => {
    const busy = signature?.[unit];
    return busy >= run.saturation ? badge("warn", percent(busy / 100)) : percent(busy / 100);
  });
  const estimated = clusters.some((cluster) => cluster.signature?.estimated);
  return [
    table([
      { title: "Cluster", cell: ({ number }) => swatch(paletteColour(number), number) },
      numbers("Kernels", ({ speedups }) => whole(speedups.length)),
      numbers("Best", ({ speedups }) => times(most(speedups))),
      ...["sm", "dram", "l2"].map(load),
    ], clusters),
    note("Loads are those of the member last profiled", estimated && ", estimated from its time",
      `. From ${run.saturation}% a load masks the strategies aimed at it.`),
  ];
}

function clusterCard(run) {
  const varied = Object.keys(FEATURES).filter((name) =>
    name === "cluster" || new Set(run.correct.map(FEATURES[name])).size > 1);
  const holder = html("div", clusterPlot(run, varied[0]));
  const choose = (feature) => fill(holder, clusterPlot(run, feature));
  return card("Clusters",
    run.clusterings
      ? "Correct kernels, grouped by speed and resources."
      : "There were too few correct kernels to cluster, so all are in one.",
    varied.length > 1 && html("div.corner", select("Feature", varied, choose)),
    holder, clusterTable(run));
}
