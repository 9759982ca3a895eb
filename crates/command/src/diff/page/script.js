"use strict";
const PAGE = 200;
const LANES = 6;
const head = JSON.parse(document.querySelector(".head").textContent);
const items = Array.from(document.querySelectorAll(".item"), (data) => ({ ...JSON.parse(data.textContent), data }));
const [controls, list, more] = ["controls", "items", "more"].map((id) => document.getElementById(id));
let chosen = [];

// Strings become text nodes. This is the only way that the report's contents reach the page.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) element.append(child);
  return element;
}

const net = ({ a, b }) => b - a;
const percent = (change) => (100 * net(change)) / Math.max(change.a, 1);
const signed = (number) => (number > 0 ? `+${number}` : `${number}`);
const title = (item) =>
  (item.renamed_from ? `${item.renamed_from} → ` : "") + item.name + (item.object ? ` in ${item.object}` : "");

function table(headings, rows) {
  const element = make("table", "", make("tr", "", ...headings.map((text) => make("th", "", text))));
  for (const row of rows) element.append(make("tr", "", ...row.map((cell) => make("td", "", cell))));
  return element;
}

function drawSummary() {
  const { summary, a, b, verdict, skipped } = head;
  const statuses = ["same", "changed", "added", "removed"];
  const sizes = (change) => [change.a, change.b, change.gained, change.lost, signed(net(change))];
  const sizeHeadings = ["A", "B", "gained", "lost", "net"];
  document.title = `jitcore diff: ${a} and ${b}`;
  document.getElementById("verdict").append(`A and B ${verdict}`);
  document.getElementById("sides").append("A is ", make("code", "", a), ", and B is ", make("code", "", b), ".");
  document.getElementById("totals").append(
    table(["", ...statuses], ["functions", "data"].map((kind) => [kind, ...statuses.map((it) => summary[kind][it])])),
    table(["", ...sizeHeadings], [["code bytes", ...sizes(summary.bytes)], ["instructions", ...sizes(summary.instructions)]]),
  );
  const section = (heading, rows, draw) => {
    if (rows.length === 0) return;
    const element = make("details", "", make("summary", "", heading), draw(rows));
    element.open = rows.length <= 20;
    document.getElementById("overview").append(element);
  };
  section("Largest changes in size, in bytes", [...summary.regressions, ...[...summary.improvements].reverse()], chart);
  section("Code bytes of each object that differs", summary.objects, (objects) =>
    table(["", "not the same", ...sizeHeadings], objects.map((it) => [it.name, it.differing, ...sizes(it.bytes)])));
  section("Files compared byte by byte", skipped, (files) => table(["", ""], files.map((it) => [it.path, it.status])));
}

function chart(functions) {
  const largest = functions.reduce((most, item) => Math.max(most, Math.abs(net(item.bytes))), 1);
  const element = make("div", "chart");
  for (const item of functions) {
    const [link, bar, change] = [make("a", "", title(item)), make("i", ""), net(item.bytes)];
    link.href = `#${new URLSearchParams({ filter: item.name })}`;
    bar.style.width = `${(80 * Math.abs(change)) / largest}%`;
    const side = (name, isUsed) => make("div", name, ...(isUsed ? [bar, signed(change)] : []));
    element.append(link, side("smaller", change < 0), side("larger", change > 0));
  }
  return element;
}

// Marks the words that the other side does not have in the same place, counted from either end.
function highlight(text, other) {
  const [words, others] = [text, other].map((line) => line.match(/[\w.$@]+|\s+|[^]/gu) ?? []);
  let [start, end] = [0, 0];
  while (start < words.length && words[start] === others[start]) start++;
  while (end < words.length - start && words.at(-1 - end) === others.at(-1 - end)) end++;
  const isChanged = (word, at) => (words.length === others.length ? word !== others[at] : at >= start && at < words.length - end);
  return words.map((word, at) => (isChanged(word, at) && word.trim() ? make("mark", "", word) : word));
}

// One string of box-drawing characters for each row. Short branches get the inner lanes.
function arrows(lines) {
  const rowAt = new Map();
  lines.forEach((line, row) => line && !rowAt.has(line[0]) && rowAt.set(line[0], row));
  const branches = lines.map((line, from) => [from, rowAt.get(line?.[2])]).filter(([from, to]) => to !== undefined && to !== from);
  branches.sort((x, y) => Math.abs(x[0] - x[1]) - Math.abs(y[0] - y[1]));
  const cells = lines.map(() => Array(LANES + 1).fill(" "));
  const taken = Array.from({ length: LANES }, () => new Uint8Array(lines.length));
  for (const [from, to] of branches) {
    const [top, bottom] = [Math.min(from, to), Math.max(from, to)];
    const lane = taken.findLastIndex((rows) => !rows.subarray(top, bottom + 1).includes(1));
    cells[to][LANES] = "►";
    if (lane < 0) continue;
    taken[lane].fill(1, top, bottom + 1);
    for (let row = top; row <= bottom; row++) cells[row][lane] = row === top ? "┌" : row === bottom ? "└" : "│";
    for (const row of [from, to]) cells[row] = cells[row].map((cell, at) => (at > lane && cell === " " ? "─" : cell));
  }
  return cells.map((row) => row.join(""));
}

function listing(item) {
  const rows = JSON.parse(item.data.nextElementSibling.textContent);
  const margins = [2, 3].map((side) => arrows(rows.map((row) => row[side])));
  const element = make("table", "listing", ...["offset", "arrows", "", "offset", "arrows", "", "reason"].map((it) => make("col", it)));
  const note = (className, text) => {
    const cell = make("td", "", text);
    cell.colSpan = 7;
    element.append(make("tr", className, cell));
  };
  if (item.uncertain) note("gap", `${item.uncertain.cause}; ${item.uncertain.flag} would settle it`);
  let lastSource;
  rows.forEach(([reason, skipped, ...sides], index) => {
    const source = (sides[1] ?? sides[0])?.[3];
    if (skipped) note("gap", `${skipped} equivalent`);
    if (source && source !== lastSource) note("source", (lastSource = source));
    const cells = sides.flatMap((line, side) => {
      const other = sides[1 - side];
      const text = make("td", reason && line ? "ab"[side] : "");
      for (const word of !line ? [] : reason && other ? highlight(line[1], other[1]) : [line[1]]) text.append(word);
      return [make("td", "faint", line?.[0].toString(16) ?? ""), make("td", "faint", margins[side][index]), text];
    });
    element.append(make("tr", "", ...cells, make("td", "faint", reason ?? "")));
  });
  return element;
}

function entry(item) {
  const { a, b } = item.bytes;
  const size = a === b ? `${a} bytes` : `${a} → ${b} bytes (${signed(b - a)}${a ? `, ${signed(+percent(item.bytes).toFixed(1))}%` : ""})`;
  const similar = item.status === "changed" ? `, ${Math.floor(100 * item.similarity)}% similar` : "";
  const heading = make("summary", "", make("b", "", item.outcome), make("code", "", title(item)), " ", make("span", "faint", size + similar));
  const element = make("details", "entry", heading);
  const fill = () => element.open && element.childElementCount === 1 && element.append(listing(item));
  element.addEventListener("toggle", fill);
  element.open = chosen.length <= 5;
  fill();
  return element;
}

function showMore() {
  list.append(...chosen.slice(list.childElementCount, list.childElementCount + PAGE).map(entry));
  more.hidden = list.childElementCount === chosen.length;
}

const ORDERS = new Map([
  ["name", (x, y) => (x.name > y.name) - (x.name < y.name)],
  ["growth", (x, y) => net(y.bytes) - net(x.bytes)],
  ["loss", (x, y) => net(x.bytes) - net(y.bytes)],
  ["percent", (x, y) => percent(y.bytes) - percent(x.bytes)],
  ["similarity", (x, y) => x.similarity - y.similarity],
]);

function choose() {
  const { filter, outcome, sort } = Object.fromEntries(new FormData(controls));
  const wanted = filter.toLowerCase();
  chosen = items.filter((item) => (!outcome || item.outcome === outcome) && title(item).toLowerCase().includes(wanted));
  if (ORDERS.has(sort)) chosen.sort(ORDERS.get(sort));
  document.getElementById("count").value = `${chosen.length} of ${items.length}`;
  list.replaceChildren();
  showMore();
}

// The address holds the view, so that it can be shared.
function readAddress() {
  const view = new URLSearchParams(location.hash.slice(1));
  for (const name of ["filter", "outcome", "sort"]) controls.elements[name].value = view.get(name) ?? "";
  choose();
}

controls.addEventListener("submit", (event) => event.preventDefault());
controls.addEventListener("input", () => {
  choose();
  history.replaceState(null, "", `#${new URLSearchParams(new FormData(controls))}`);
});
more.addEventListener("click", showMore);
addEventListener("hashchange", () => {
  readAddress();
  controls.scrollIntoView();
});
drawSummary();
readAddress();
