// Figures in words, rounded as the terminal rounds them.

const NONE = "–";
const known = (format) => (value) => (Number.isFinite(value) ? format(value) : NONE);

const times = known((ratio) => `${ratio.toFixed(2)}×`);
const percent = known((share) => `${(100 * share).toFixed(0)}%`);
const decimal = known((value) => value.toFixed(2));
const short = known(
  new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format,
);
const figure = known(new Intl.NumberFormat("en", { maximumSignificantDigits: 4 }).format);
const whole = known(new Intl.NumberFormat("en").format);
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

const duration = known((us) => {
  const [value, unit] = us < 1e3 ? [us, "µs"] : us < 1e6 ? [us / 1e3, "ms"] : [us / 1e6, "s"];
  return `${value.toFixed(value < 10 ? 2 : 1)}\u00a0${unit}`;
});

function dollars(usd) {
  if (usd == null) return "unknown";
  return usd > 0 && usd < 0.005 ? "<$0.01" : `$${usd.toFixed(2)}`;
}

function interval({ speedup_low: low, speedup_high: high }) {
  return low < high ? `${low.toFixed(3)}–${high.toFixed(3)}` : NONE;
}

const tokens = (spend) =>
  `${short(spend.input_tokens)} tokens in, ${short(spend.output_tokens)} out`;
const phrases = (...parts) => parts.filter(Boolean).join(" · ");
const baseName = (path) => path.split("/").pop();

const distinct = (values) => [...new Set(values)];
const sum = (values) => values.reduce((total, value) => total + value, 0);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
