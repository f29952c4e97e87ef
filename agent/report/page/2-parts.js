// Pieces that several views share.

const note = (...text) => html("p.note", text);
const badge = (tone, text) => html(`span.badge.${tone}`, text);

const card = (title, caption, ...content) =>
  html("section.card", html("h3", title), caption && note(caption), content);

const tile = (label, value, detail) =>
  html("div.tile", html("dt", label), html("dd.value", value), html("dd.note", detail));

const meter = (share, text = percent(share)) => [
  html("span.meter", html("span", { style: { width: percent(Math.min(share, 1)) } })),
  html("span.gauge", text),
];

// A column is {title, cell(row), numeric}; one that is false is left out.
function table(columns, rows) {
  const shown = columns.filter(Boolean);
  const cell = (tag, { numeric, title }, content) =>
    html(numeric ? `${tag}.numeric` : tag, { "data-title": title }, content);
  const line = (row) => html("tr", shown.map((column) => cell("td", column, column.cell(row))));
  const head = html("tr", shown.map((column) => cell("th", column, column.title)));
  return html("div.scroll", html("table", html("thead", head), html("tbody", rows.map(line))));
}

const numbers = (title, cell) => ({ title, cell, numeric: true });

// `panes` maps each name to a function that draws it, or to false.
function tabs(panes) {
  const pane = html("div.pane");
  const buttons = Object.keys(panes)
    .filter((name) => panes[name])
    .map((name) => html("button", { onclick: (event) => choose(event.target) }, name));
  function choose(chosen) {
    for (const button of buttons) button.setAttribute("aria-pressed", button === chosen);
    fill(pane, panes[chosen.textContent]());
  }
  if (buttons.length) choose(buttons[0]);
  return [buttons.length > 1 && html("div.tabs", buttons), pane];
}

const select = (label, options, choose) =>
  html(
    "select",
    { "aria-label": label, onchange: (event) => choose(options[event.target.selectedIndex]) },
    options.map((option) => html("option", option)),
  );

const plainText = (text) => html("pre", { tabindex: 0 }, text);

// Long lists are drawn a page at a time, since a browser lays out thousands of rows slowly.
const PAGE_ROWS = 100;

function paged(rows, draw, first = 0) {
  const holder = html("div");
  function turn(from) {
    const to = Math.min(from + PAGE_ROWS, rows.length);
    const button = (label, target) =>
      html("button", {
        disabled: target < 0 || target >= rows.length ? "" : null,
        onclick: () => turn(target).scrollIntoView(),
      }, label);
    const pager = html("div.pager", button("Previous", from - PAGE_ROWS),
      `${whole(from + 1)}–${whole(to)} of ${whole(rows.length)}`, button("Next", to));
    return fill(holder, draw(rows.slice(from, to)), rows.length > PAGE_ROWS && pager);
  }
  return rows.length ? turn(first - (first % PAGE_ROWS)) : note("Nothing matches.");
}
