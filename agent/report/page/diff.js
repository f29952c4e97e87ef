// The changes between two kernels, by line.

const CONTEXT_LINES = 3;

// Beyond this the table of common lines is too big, and what differs is shown as replaced whole.
const MAX_DIFF_CELLS = 25e6;

// Rows of {sign, text, old, now}, along a longest common subsequence.
function diffLines(before, after) {
  const width = after.length + 1;
  const cells = (before.length + 1) * width;
  const common = new Uint16Array(cells <= MAX_DIFF_CELLS ? cells : 0);
  for (let i = before.length - 1; common.length && i >= 0; i--) {
    for (let j = after.length - 1, at = i * width + j; j >= 0; j--, at--)
      common[at] = before[i] === after[j]
        ? common[at + width + 1] + 1
        : Math.max(common[at + width], common[at + 1]);
  }
  const rows = [];
  for (let i = 0, j = 0; i < before.length || j < after.length; ) {
    const at = i * width + j;
    if (before[i] === after[j]) rows.push({ sign: " ", text: before[i], old: ++i, now: ++j });
    else if (i === before.length || (j < after.length && common[at + 1] > common[at + width]))
      rows.push({ sign: "+", text: after[j], now: ++j });
    else rows.push({ sign: "-", text: before[i], old: ++i });
  }
  return rows;
}

function diffView(before, after) {
  const rows = diffLines(before.trimEnd().split("\n"), after.trimEnd().split("\n"));
  const total = (sign) => rows.filter((row) => row.sign === sign).length;
  if (total(" ") === rows.length) return note("The two are the same.");
  const shown = rows.map((_, at) =>
    rows.slice(Math.max(at - CONTEXT_LINES, 0), at + CONTEXT_LINES + 1)
      .some((row) => row.sign !== " "));
  const kinds = { "+": "added", "-": "removed", " ": "kept" };
  const lines = rows.map((row, at) =>
    shown[at]
      ? html(`div.${kinds[row.sign]}`, html("i", row.old), html("i", row.now),
          `${row.sign} ${row.text}`)
      : shown[at - 1] !== false && html("div.gap", "⋯"));
  return [
    html("div.diff", { tabindex: 0 }, html("div", lines)),
    note(`${count(total("+"), "line")} added, ${whole(total("-"))} removed`),
  ];
}
