// What the pictures share: scales, axes, colours and the mark for a kernel.

const PALETTE_SIZE = 8;
const paletteColour = (index) => `var(--series-${index % PALETTE_SIZE})`;

function strategyColour(run, strategy) {
  const index = run.strategies.indexOf(strategy);
  return index < 0 ? "var(--muted)" : paletteColour(index);
}

const swatch = (colour, text) =>
  html("span.key", html("i", { style: { background: colour } }), text);

const strategyKey = (run, strategy) => swatch(strategyColour(run, strategy), strategy ?? "start");

const stepName = (step) => step.strategy ?? (step.kind === "edit" ? "your edit" : "start");
const stepKey = (run, step) => strategyKey(run, stepName(step));

function strategyLegend(run) {
  const used = run.strategies.filter((name) => run.steps.some((step) => step.strategy === name));
  return html("div.legend", [undefined, ...used].map((name) => strategyKey(run, name)),
    run.correct.length < run.candidates.length && html("span.key", html("i.hollow"), "rejected"));
}

// Drawn at its true width, and again when that changes, so that text keeps its size on a phone.
function picture(label, height, draw) {
  const holder = html("div.picture", { style: { height: `${height}px` } });
  new ResizeObserver(([{ contentRect: { width } }]) => {
    const attributes = { width, height, "aria-label": label };
    if (width) fill(holder, svg("svg", attributes, draw(width, height)));
  }).observe(holder);
  return holder;
}

function linearAxis(values, { integers = false, format = figure } = {}) {
  const low = least(values);
  const high = most(values) > low ? most(values) : low + 1;
  const rough = Math.max((high - low) / 6, integers ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  const ticks = Array.from({ length }, (_, at) => (first + at) * step);
  return { format, ticks, share: (value) => (value - low) / (high - low) };
}

function logAxis(values, { format = figure } = {}) {
  const [low, high] = [Math.log10(least(values)), Math.log10(most(values))];
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power++)
    ticks.push(...(high - low > 2.5 ? [1] : [1, 2, 5]).map((factor) => factor * 10 ** power));
  const share = (value) => (Math.log10(value) - low) / (high - low);
  return { format, share, ticks: ticks.filter((tick) => share(tick) >= 0 && share(tick) <= 1) };
}

const PLOT_HEIGHT = 290;
const PLOT_INSET = 16;

// `marks(x, y, box)` draws with functions from values to pixels.
function plot(xTitle, xAxis, yTitle, yAxis, marks) {
  return picture(`${yTitle} against ${xTitle}`, PLOT_HEIGHT, (width, height) => {
    const box = { left: 52, right: width - 4, top: 24, bottom: height - 40 };
    const scale = (axis, from, to) => (value) => from + axis.share(value) * (to - from);
    const x = scale(xAxis, box.left + PLOT_INSET, box.right - PLOT_INSET);
    const y = scale(yAxis, box.bottom - PLOT_INSET, box.top + PLOT_INSET);
    return [
      yAxis.ticks.map((tick) => [
        svg("path.grid", { d: `M${box.left},${y(tick)}H${box.right}` }),
        svg("text.end", { x: box.left - 8, y: y(tick) + 4 }, yAxis.format(tick)),
      ]),
      svg("path.axis", { d: `M${box.left},${box.bottom}H${box.right}` }),
      xAxis.ticks.map((tick) => [
        svg("path.axis", { d: `M${x(tick)},${box.bottom}v4` }),
        svg("text.middle", { x: x(tick), y: box.bottom + 17 }, xAxis.format(tick)),
      ]),
      svg("text", { x: 0, y: 12 }, yTitle),
      svg("text.end", { x: box.right, y: height - 4 }, xTitle),
      marks(x, y, box),
    ];
  });
}

const stepLink = (run, step) => `#run=${run.number}&step=${step.id}`;

// Links to the attempt that made the kernel.
function kernelMark(run, kernel, cx, cy, colour = strategyColour(run, kernel.step?.strategy)) {
  const right = isRight(kernel);
  const isBest = kernel.id === run.winner;
  const r = isBest ? 6.5 : run.candidates.length > 200 ? 2.2 : 4.5;
  const label = phrases(kernel.step ? `Step ${kernel.step.id}` : "The start",
    kernel.step?.strategy, right ? times(kernel.speedup) : kernel.verdict, kernel.gist);
  const spec = isBest ? "circle.best" : right ? "circle.dot" : "circle.ring";
  return svg("a", { href: kernel.step && stepLink(run, kernel.step), tabindex: -1 },
    svg(spec, { cx, cy, r, style: { color: colour } }, svg("title", label)));
}

// The best is drawn last, so that nothing covers it.
const bestOnTop = (run, kernels) =>
  [...kernels].sort((a, b) => (a.id === run.winner) - (b.id === run.winner));
