
"use strict";
// Names from the input only ever become text nodes and attribute values, never markup.
const page = JSON.parse(document.getElementById("data").textContent);
const WINDOW_LINES = 300, LINE_HEIGHT = 18, GUTTER = 96, LANE = 7;
const byId = (id) => document.getElementById(id);
const state = { step: Math.min(1, page.steps.length - 1), starts: { before: 0, after: 0 }, changed: new Set() };

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  return made;
}

function nameSpan(text, name) {
  const span = element("span", { className: "name" }, text);
  span.dataset.name = name;
  return span;
}

/** The text with each `%name` made clickable. */
function withNames(text) {
  const parts = text.split(/(%(?:"[^"]*"|[-\w.$]+))/);
  return parts.map((part, index) => (index % 2 ? nameSpan(part, part.slice(1).replaceAll('"', "")) : part));
}

/** The lines that only one of two snapshots has. Passes renumber values, so numbers in names do not count. */
function difference(before, after) {
  const [old, now] = [before, after].map((snapshot) => snapshot.blocks.flatMap((block) => block.lines));
  const keys = new Map(), key = ({ text }) => {
    const plain = text.replace(/([%!])\d+\b/g, "$1");
    return keys.get(plain) ?? keys.set(plain, keys.size).get(plain);
  };
  const [a, b] = [old.map(key), now.map(key)], changed = new Set();
  // Each step finds the longest common subsequence of the next lines of both, and keeps the first half of it.
  const SPAN = 2000;
  let i = 0, j = 0;
  while (i < a.length && j < b.length) {
    const [n, m] = [Math.min(a.length - i, SPAN), Math.min(b.length - j, SPAN)], common = new Uint16Array((n + 1) * (m + 1));
    const at = (x, y) => x * (m + 1) + y;
    for (let x = n - 1; x >= 0; x--) {
      for (let y = m - 1; y >= 0; y--) {
        common[at(x, y)] = a[i + x] === b[j + y] ? common[at(x + 1, y + 1)] + 1 : Math.max(common[at(x + 1, y)], common[at(x, y + 1)]);
      }
    }
    let x = 0, y = 0;
    while (x < Math.min(n, SPAN / 2) && y < Math.min(m, SPAN / 2)) {
      if (a[i + x] === b[j + y]) x++, y++;
      else if (common[at(x + 1, y)] >= common[at(x, y + 1)]) changed.add(old[i + x++]);
      else changed.add(now[j + y++]);
    }
    i += x, j += y;
  }
  // What lies past the end of the other's window may well be there.
  const isWhole = (snapshot) => snapshot.skipped + snapshot.shown === snapshot.instructions;
  for (const line of [...(isWhole(after) ? old.slice(i) : []), ...(isWhole(before) ? now.slice(j) : [])]) changed.add(line);
  return changed;
}

/** The vector words as a bar, on the scale of the function's peak. */
function pressureCell([vector, divergent, uniform], peak) {
  const cell = element("span", { className: "pressure", title: `${divergent} divergent and ${uniform} uniform words are live` }, `${vector}`);
  cell.style.setProperty("--share", `${(100 * vector) / (peak || 1)}%`);
  return cell;
}

/** The blocks that hold the instructions from `start` on, cut to the window. */
function windowOf(snapshot, start) {
  const blocks = [];
  let passed = 0;
  for (const block of snapshot.blocks) {
    const lines = block.lines.slice(Math.max(start - passed, 0), Math.max(start + WINDOW_LINES - passed, 0));
    if (lines.length) blocks.push({ ...block, lines });
    passed += block.lines.length;
  }
  return blocks;
}

/** The code, and for each block the rows of its label and of its last line. */
function drawCode(blocks, peak, changeClass) {
  const rows = [], spans = new Map();
  let source;
  const access = (text) => text && byId("memory").checked && rows.push(element("div", { className: "access" }, `  ; ${text}`));
  for (const block of blocks) {
    const first = rows.push(element("div", { className: "label" }, nameSpan(block.name, block.name), ":")) - 1;
    access(block.memory);
    for (const line of block.lines) {
      if (line.source !== undefined && line.source !== source && byId("source").checked) {
        rows.push(element("div", { className: "source" }, `  ${page.sources[source = line.source]}`));
      }
      access(line.memory);
      const text = element("span", { className: line.diverges ? "divergent" : "" }, ...withNames(line.text));
      rows.push(element("div", { className: state.changed.has(line) ? changeClass : "" }, pressureCell(line.words, peak), "  ", text));
    }
    spans.set(block.name, { first, last: rows.length - 1 });
  }
  return { code: element("div", { className: "code" }, ...rows), spans, rowCount: rows.length };
}

/** Edges as pairs of rows. One whose other end is outside the window is a stub. */
function edgesOf(blocks, spans) {
  if (byId("graph").value === "dominators") {
    return blocks.filter((block) => block.idom !== null).map((block) => [spans.get(block.idom)?.first, spans.get(block.name).first]);
  }
  return blocks.flatMap((block) => [...new Set(block.successors)].map((to) => [spans.get(block.name).last, spans.get(to)?.first]));
}

/** Each edge takes the innermost lane that is free along its length, so nested constructs nest. */
function drawGraph(blocks, spans, rowCount) {
  const svg = shape("svg", { width: GUTTER, height: rowCount * LINE_HEIGHT });
  const y = (row) => (row + 0.5) * LINE_HEIGHT, right = GUTTER - 10, lanes = [];
  const length = ([from, to]) => Math.abs(from - to) || 0;
  for (const [from, to] of edgesOf(blocks, spans).sort((a, b) => length(a) - length(b))) {
    if (from === undefined || to === undefined) {
      svg.append(shape("path", { class: "away", d: `M${right} ${y(from ?? to)}H2` }));
      continue;
    }
    const [top, bottom] = [Math.min(from, to), Math.max(from, to)];
    let lane = lanes.findIndex((taken) => taken.every(([start, end]) => end < top || start > bottom));
    if (lane < 0) lane = lanes.push([]) - 1;
    lanes[lane].push([top, bottom]);
    const x = Math.max(right - 12 - lane * LANE, 2);
    const d = `M${right} ${y(from)}H${x}V${y(to)}H${right - 4}m-4 -3l4 3l-4 3`;
    svg.append(shape("path", { class: to <= from ? "back" : "", d }));
  }
  for (const { first } of spans.values()) svg.append(shape("circle", { cx: right, cy: y(first), r: 3 }));
  return svg;
}

function drawPane(id, step) {
  const history = page.functions[byId("function").selectedIndex];
  const title = element("b", {}, step ? `After ${page.steps[step].name}` : "Input");
  const snapshot = history?.snapshots[history.at_steps[step]];
  if (!snapshot) return byId(id).replaceChildren(element("header", {}, title, element("span", {}, "There is no such function here.")));

  const lastStart = Math.floor((snapshot.shown - 1) / WINDOW_LINES) * WINDOW_LINES;
  const start = Math.min(state.starts[id], lastStart), end = Math.min(start + WINDOW_LINES, snapshot.shown);
  const turn = (text, to) => element("button", {
    disabled: to < 0 || to > lastStart,
    onclick: () => { state.starts[id] = to; drawPane(id, step); },
  }, text);
  const cut = snapshot.shown < snapshot.instructions ? "; --at and --lines choose what the page holds" : "";
  const extent = `instructions ${snapshot.skipped + start + 1}–${snapshot.skipped + end} of ${snapshot.instructions}; peak of ${snapshot.peak} vector words${cut}`;
  const buttons = lastStart ? [turn("Earlier", start - WINDOW_LINES), turn("Later", start + WINDOW_LINES)] : [];
  const blocks = windowOf(snapshot, start), { code, spans, rowCount } = drawCode(blocks, snapshot.peak, id === "before" ? "removed" : "added");
  byId(id).replaceChildren(
    element("header", {}, title, element("span", {}, extent), ...buttons),
    element("div", { className: "scroller" }, drawGraph(blocks, spans, rowCount), code),
  );
}

function drawSteps() {
  const history = page.functions[byId("function").selectedIndex];
  const bar = (key, step, text) => {
    const cell = element("td", { className: "bar" }, text);
    cell.style.setProperty("--share", `${(100 * step[key]) / (Math.max(...page.steps.map((other) => other[key])) || 1)}%`);
    return cell;
  };
  byId("steps").replaceChildren(...page.steps.map((step, index) => {
    const isUnchanged = index && history?.at_steps[index] === history?.at_steps[index - 1];
    const className = `${index === state.step ? "chosen" : ""} ${isUnchanged ? "unchanged" : ""}`;
    return element("tr", { className, onclick: () => draw(index) }, element("td", { title: step.name }, step.name),
      bar("milliseconds", step, index ? step.milliseconds.toFixed(2) : ""), bar("instructions", step, step.instructions.toLocaleString("en")));
  }));
}

function draw(step) {
  state.step = Math.max(0, Math.min(step, page.steps.length - 1));
  const history = page.functions[byId("function").selectedIndex];
  const [before, after] = [state.step - 1, state.step].map((index) => history?.snapshots[history.at_steps[index]]);
  state.changed = before && after && before !== after ? difference(before, after) : new Set();
  drawSteps();
  drawPane("before", Math.max(state.step - 1, 0));
  drawPane("after", state.step);
}

// Numbered values are renumbered by a pass, so a mark holds for one pane.
for (const pane of [byId("before"), byId("after")]) {
  pane.addEventListener("click", ({ target }) => {
    for (const span of pane.querySelectorAll(".name")) span.classList.toggle("marked", span.dataset.name === target.dataset.name);
  });
}
document.addEventListener("keydown", (event) => {
  const change = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!change || event.target instanceof HTMLSelectElement) return;
  event.preventDefault();
  draw(state.step + change);
});
document.title = `${page.title} – kernmill`;
byId("title").textContent = page.title;
byId("function").append(...page.functions.map((history) => element("option", {}, history.name)));
byId("controls").addEventListener("change", () => draw(state.step));
draw(state.step);
