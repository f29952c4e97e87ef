// What a run's figures mean for someone deciding whether to ship.

// Timings on other data are brief, so only a clear loss is called one.
const LOSS_ON_OTHER_DATA = 0.95;
const CLOSE_TO_TOLERANCE = 0.8;

const isRight = (kernel) => kernel.verdict === "ok";
const isWin = (run) => run.winner > 0 && run.verdict.speedup_low > 1;
const floorShare = (figures) => figures?.floor_us / figures?.time_us;

// Whatever was measured between the original and itself is noise.
const isOwnBaseline = (run) => run.winner === 0 && !run.baseline;

function worstCase(run) {
  if (isOwnBaseline(run)) return undefined;
  return run.verdict?.cases?.reduce((a, b) => (b.speedup < a.speedup ? b : a));
}

function advice(run) {
  const done = run.state === "done";
  if (run.state === "failed" && !run.verdict)
    return { tone: "bad", word: "failed", text: "The run failed before any kernel was timed." };
  if (!run.verdict)
    return { tone: "plain", word: "no verdict", text: "No kernel has been timed yet." };
  const baseline = run.baseline ?? "the original";
  if (isWin(run)) {
    const gain = `${times(run.verdict.speedup)} as fast as ${baseline}`;
    return done
      ? { tone: "good", word: "ship", text: `Ship ${baseName(run.best)}: ${gain}.` }
      : { tone: "warn", word: "so far", text: `The best so far is ${gain}.` };
  }
  if (run.winner === 0 && run.verdict.speedup_low > 1)
    return { tone: "plain", word: "no gain", text: `The original beats ${baseline}, and stands.` };
  const reason = run.judged + run.knob_trials ? "nothing was surely faster" : "nothing was tried";
  return done
    ? { tone: "plain", word: "no gain", text: `Keep ${baseline}: ${reason}.` }
    : { tone: "plain", word: "no gain yet", text: `Nothing surely beats ${baseline} yet.` };
}

// What speaks against a kernel that was judged right.
function cautions(verdict) {
  if (!isRight(verdict)) return [];
  const { cases, rivals = [], other_data: otherData = {} } = verdict;
  const slower = (where, speedup) => `It is slower than the baseline ${where}: ${times(speedup)}.`;
  return [
    verdict.disturbed && "It was timed while the device was busy or throttled.",
    verdict.under_floor && "It is well under the floor, which is only an estimate.",
    verdict.error > 1 && `Its largest error is ${decimal(verdict.error)} times the tolerance. `
      + "That passed as a near miss, where the reference itself is sensitive to rounding.",
    verdict.error >= CLOSE_TO_TOLERANCE && verdict.error <= 1
      && `Its largest error is ${decimal(verdict.error)} of the tolerance, so other inputs may exceed it.`,
    verdict.tf32 && verdict.tf32 !== "off" && "TF32 was allowed, which keeps 10 bits of an f32 input's mantissa.",
    ...cases
      .filter((each) => each.speedup_high < 1)
      .map((each) => slower(`at ${each.shape}`, each.speedup)),
    ...Object.entries(otherData)
      .filter(([, speedup]) => speedup < LOSS_ON_OTHER_DATA)
      .map(([data, speedup]) => slower(`on ${data} data`, speedup)),
    ...rivals
      .filter((rival) => rival.time_us < verdict.time_us)
      .map((rival) => `${rival.name} is faster, at ${duration(rival.time_us)}.`),
    ...cases
      .filter((each) => each.captured === false)
      .map((each) => `At ${each.shape} it was timed as plain calls, with their launch overhead.`),
  ].filter(Boolean);
}

const runCautions = (run) => (run.verdict && !isOwnBaseline(run) ? cautions(run.verdict) : []);
