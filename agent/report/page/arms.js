// The bandit's arms: when each was pulled or masked, and what it earned.

function gatherArms(run) {
  const arms = new Map();
  function armOf(cluster, strategy) {
    const key = `${cluster} ${strategy}`;
    if (!arms.has(key)) arms.set(key, { cluster, strategy, pulls: [], choices: 0, masked: [] });
    return arms.get(key);
  }
  const choices = run.steps.filter((step) => step.masks.length);
  choices.forEach((step, at) => {
    for (const { cluster, masked } of step.masks) {
      for (const strategy of run.strategies) armOf(cluster, strategy).choices++;
      for (const strategy of masked) armOf(cluster, strategy).masked.push(at);
    }
  });
  // A repair is part of the pull that it repairs, and stands for it.
  const pullOfStep = new Map(choices.map((step, at) => [step.id, { at }]));
  for (const step of run.steps) {
    const pull = pullOfStep.get(step.repairs || step.id);
    if (!pull) continue;
    pull.step = step;
    pullOfStep.set(step.id, pull);
    if (!step.repairs) armOf(step.cluster, step.strategy).pulls.push(pull);
  }
  return { arms: [...arms.values()].sort((a, b) => a.cluster - b.cluster), length: choices.length };
}

function armTimeline(run, arm, length) {
  return picture(`Pulls of ${arm.strategy} in cluster ${arm.cluster}`, 22, (width, height) => {
    const slot = width / length;
    const bar = Math.max(Math.min(slot - 2, 14), 1.5);
    const masked = arm.masked.map((at) => `M${at * slot},0h${slot}v${height}h${-slot}z`);
    return [
      svg("path.masked", { d: masked.join("") }),
      arm.pulls.map(({ at, step }) => {
        const rise = 3 + step.reward * (height - 3);
        const reward = step.credited ? `reward ${decimal(step.reward)}` : "under way";
        return svg("a", { href: stepLink(run, step), tabindex: -1 },
          svg("rect.pull", {
            x: (at + 0.5) * slot - bar / 2, y: height - rise, width: bar, height: rise,
            style: { color: strategyColour(run, arm.strategy) },
          }, svg("title", phrases(`Step ${step.id}`, reward))));
      }),
    ];
  });
}

function armCard(run) {
  const { arms, length } = gatherArms(run);
  if (!length) return card("Arms", "The bandit has pulled no arm.");
  const meanReward = ({ pulls }) => {
    const rewards = pulls.filter(({ step }) => step.credited).map(({ step }) => step.reward);
    return decimal(sum(rewards) / rewards.length);
  };
  return card("Arms",
    "An arm is a strategy in a cluster. A bar is a pull, as tall as its reward: the share of the "
      + "parent's time that it saved. Where a row is shaded, the arm was masked"
      + (run.model === "none" ? " or had no knob left to tune." : "."),
    html("div.arms", table([
      { title: "Cluster", cell: (arm) => arm.strategy === run.strategies[0] && arm.cluster },
      { title: "Strategy", cell: (arm) => strategyKey(run, arm.strategy) },
      numbers("Pulls", (arm) => whole(arm.pulls.length)),
      numbers("Mean reward", meanReward),
      numbers("Masked", (arm) => percent(arm.masked.length / arm.choices)),
      { title: `${count(length, "pull")}, in order`, cell: (arm) => armTimeline(run, arm, length) },
    ], arms)));
}
