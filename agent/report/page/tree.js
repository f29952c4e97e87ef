// The family tree: generations from left to right, and a row for each branch's end.

const TREE_ROW_PX = 28;
const TREE_MAX_PX = 560;

// A parent always has a lower id than its children, so three passes do without recursion.
function layOutTree(candidates) {
  const places = candidates.map(() => ({ depth: 0, leaves: 0, first: 0, taken: 0 }));
  const links = candidates.slice(1).map((kernel) => [places[kernel.id], places[kernel.parent]]);
  for (const [child, parent] of [...links].reverse()) parent.leaves += child.leaves ||= 1;
  places[0].leaves ||= 1;
  for (const [child, parent] of links) {
    child.depth = parent.depth + 1;
    child.first = parent.first + parent.taken;
    parent.taken += child.leaves;
  }
  return places;
}

function lineage(run) {
  const line = [];
  for (let kernel = run.candidates[run.winner]; kernel.id; kernel = run.candidates[kernel.parent])
    line.unshift(kernel);
  return line;
}

function treePicture(run, line) {
  const places = layOutTree(run.candidates);
  const rows = places[0].leaves;
  const depth = Math.max(most(places.map((place) => place.depth)), 1);
  const roomy = rows * TREE_ROW_PX <= TREE_MAX_PX;
  return picture("Family tree", Math.min(rows * TREE_ROW_PX, TREE_MAX_PX) + 28, (width, height) => {
    const column = (width - 80) / depth;
    const x = (id) => 20 + places[id].depth * column;
    const y = (id) => 20 + ((places[id].first + places[id].leaves / 2) / rows) * (height - 28);
    const branch = (spec) => ({ id, parent, step }) => {
      const middle = x(id) - column / 2;
      return svg(spec, {
        d: `M${x(parent)},${y(parent)}C${middle},${y(parent)} ${middle},${y(id)} ${x(id)},${y(id)}`,
        style: { color: strategyColour(run, step?.strategy) },
      });
    };
    const mark = (kernel) => kernelMark(run, kernel, x(kernel.id), y(kernel.id));
    const label = ({ id, speedup }) =>
      places[id].taken
        ? column > 44 && svg("text.middle.halo", { x: x(id), y: y(id) - 10 }, times(speedup))
        : svg("text.halo", { x: x(id) + 10, y: y(id) + 4 }, times(speedup));
    return [
      svg(roomy ? "g" : "g.crowd",
        run.candidates.slice(1).map(branch("path.branch")), run.candidates.map(mark)),
      line.map(branch("path.branch.winning")),
      [run.candidates[0], ...line].map(mark),
      roomy && run.correct.map(label),
    ];
  });
}

function treeCard(run) {
  const line = lineage(run).filter((kernel) => kernel.step);
  return card("Family tree", "Each kernel grows from its parent. The thick line leads to the best.",
    treePicture(run, line), strategyLegend(run),
    line.length > 0 && html("div.lineage", paged(line, (kernels) => table([
      { title: "Step", cell: ({ step }) => html("a", { href: stepLink(run, step) }, step.id) },
      { title: "Strategy", cell: ({ step }) => stepKey(run, step) },
      numbers("Speed-up", (kernel) => times(kernel.speedup)),
      { title: "On the way to the best", cell: ({ step }) => stepGist(step) },
    ], kernels))));
}
