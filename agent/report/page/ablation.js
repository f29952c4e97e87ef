// Policies compared on equal terms. Every figure and finding is worked out by kband, not here.

const DIFFERENCE_TONES = { faster: "good", slower: "bad" };

// Once the palette is used up it comes round again, in another shade.
const policyColour = (at) => at < PALETTE_SIZE
  ? paletteColour(at) : `color-mix(in srgb, ${paletteColour(at)} 45%, var(--text))`;
const policyKey = (policy) => swatch(policy.colour, policy.policy);
const policyLegend = (policies) => html("div.legend", policies.map(policyKey));
const sentences = (lines) => html("ul.findings", lines.map((line) => html("li", line)));

// The members NAME, NAME_low and NAME_high.
const estimateIn = (object, name) =>
  ({ mean: object[name], low: object[`${name}_low`], high: object[`${name}_high`] });

const bound = (ratio) => (ratio >= 100 ? ratio.toFixed(0) : decimal(ratio));
const estimateCell = ({ mean, low, high }) =>
  [html("b", times(mean)), low != null && html("span.range", `${bound(low)}–${bound(high)}`)];

function policyTable(policies) {
  const ofModel = (member) => (policy) => (policy.model_calls > 0 ? percent(policy[member]) : NONE);
  return table([
    { title: "Policy", cell: policyKey },
    numbers("Speed-up", (policy) => estimateCell(estimateIn(policy, "geomean"))),
    policies.length > 1 && numbers("Over the first", (policy) =>
      policy.versus ? estimateCell(estimateIn(policy, "ratio")) : NONE),
    numbers("Correct", ofModel("correct")),
    numbers("fast_1", ofModel("fast_1")),
    numbers("Calls a run", (policy) => figure(Math.round(10 * policy.model_calls) / 10)),
    numbers("Cost a run", (policy) => dollars(policy.cost_usd)),
    numbers("Runs", (policy) => `${whole(policy.runs)} of ${whole(policy.planned_runs)}`),
  ], policies);
}

function differenceCard([first, ...others]) {
  const estimates = others.map((policy) => estimateIn(policy, "ratio"));
  const axis = ratioAxis([{ mean: 1 }, ...estimates]);
  const row = ({ mean, low, high }, colour) => picture("Ratio and interval", 36, (width) => {
    const x = (ratio) => 8 + axis.within(ratio) * (width - 16);
    // Where an interval goes on past the scale.
    const arrow = (end, inward) => Math.abs(axis.within(end) - axis.share(end)) > 1e-9
      ? `M${x(end) + 6 * inward},13l${-6 * inward},5l${6 * inward},5` : "";
    return [
      svg("path.limit", { d: `M${x(1)},2V36` }),
      low != null && svg("path.whisker", {
        d: `M${x(low)},18H${x(high)}${arrow(low, 1)}${arrow(high, -1)}`, style: { color: colour },
      }),
      svg("circle.dot", { cx: x(mean), cy: 18, r: 5.5, style: { color: colour } }),
    ];
  });
  const scale = picture("Scale", 16, (width) => spaced(axis, width - 16).map((tick) =>
    svg("text.middle", { x: 8 + axis.share(tick) * (width - 16), y: 12 }, axis.format(tick))));
  return card(`Against ${first.policy}`,
    "The ratio of speed-ups on the same problems and seeds, with its 95% interval. "
      + "One that crosses the dashed line is within noise.",
    html("div.forest", others.map((policy, at) => [
      policyKey(policy),
      row(estimates[at], policy.colour),
      html("span", badge(DIFFERENCE_TONES[policy.difference] ?? "plain", policy.difference)),
    ]), html("span"), scale));
}

function curveCard(index) {
  const { policies, unit } = index;
  const curves = (member, xTitle, options) => policies.some((policy) => policy[member].length > 1)
    && (() => bandPlot(xTitle, options, "speed-up",
      policies.map((policy) => seriesOf(policy, policy[member], "geomean"))));
  return card("Best speed-up so far",
    "The geometric mean and its 95% interval. Problems differ, so bands can overlap where "
      + "the paired ratio is clear.",
    tabs({
      [`By ${unit}s`]: curves("by_budget", `${unit}s`, { integers: true }),
      "By dollars": curves("by_dollars", "dollars a run", { format: (usd) => `$${figure(usd)}` }),
    }),
    policyLegend(policies));
}

function fewerCard({ policies: [first, ...others], unit, budget }) {
  const holder = html("div");
  const views = Object.fromEntries(others.flatMap((other) => [
    [`${first.policy} against ${other.policy} at ${budget}`,
      seriesOf(first, other.by_budget, "first_ratio")],
    [`${other.policy} against ${first.policy} at ${budget}`,
      seriesOf(other, other.by_budget, "ratio")],
  ]));
  const show = (name) => fill(holder,
    bandPlot(`${unit}s of ${views[name].name}`, { integers: true }, "ratio", [views[name]], 1));
  show(Object.keys(views)[0]);
  return card(`With fewer ${unit}s`,
    "One policy part of the way, over another with its whole budget. It has caught up where its "
      + "line meets the dashed one.",
    select("Policies", Object.keys(views), show), holder);
}

function problemCard(policies) {
  const cell = ({ geomean, least: low, most: high, runs }) =>
    estimateCell({ mean: geomean, low: runs > 1 ? low : null, high });
  const columns = policies.map((policy) =>
    numbers(policy.policy, (at) => cell(policy.by_problem[at])));
  const names = policies[0].by_problem.map(({ problem }) => problem);
  return card("Each problem", "The geometric mean of the seeds, then the worst and the best seed.",
    paged([...names.keys()], (rows) =>
      table([{ title: "Problem", cell: (at) => names[at] }, ...columns], rows)));
}

function strategyCard(policies) {
  const share = (title, member) => numbers(title, (row) => meter(row[member] ?? NaN));
  const pane = (policy) => policy.by_strategy.length > 0 && (() => table([
    { title: "Strategy", cell: (row) => row.strategy },
    numbers("Steps", (row) => whole(row.steps)),
    share("Share", "share"), share("Correct", "correct"),
    share("Success", "success"), share("Lineage", "lineage"),
  ], policy.by_strategy));
  return card("Strategies",
    "Success is a kernel that is surely faster than its parent. Lineage is the share of the steps "
      + "that led from the original to a winner.",
    tabs(Object.fromEntries(policies.map((policy) => [policy.policy, pane(policy)]))));
}

function ablationView(index) {
  const { policies, words } = index;
  policies.forEach((policy, at) => (policy.colour = policyColour(at)));
  const compared = policies.length > 1;
  return html("div.ablation",
    html("header",
      html("h1", "Ablation ", !policies[0].complete && badge("warn", "unfinished")),
      note(phrases(index.folder, words.terms))),
    words.findings.length > 0 && html("section.card", sentences(words.findings)),
    cautionList(words.cautions),
    policies[0].runs > 0 && [
      card("Policies",
        "Speed-up is the geometric mean of what the runs delivered, with its 95% interval. Correct "
          + "and fast_1 are the runs in which a model wrote a right kernel, and a faster one.",
        policyTable(policies)),
      compared && differenceCard(policies),
      index.budget > 0 && html("div.pair", curveCard(index), compared && fewerCard(index)),
      words.halfway.length > 0 && card("At half the budget", null, sentences(words.halfway)),
      problemCard(policies),
      policies.some((policy) => policy.by_strategy.length) && strategyCard(policies),
    ]);
}
