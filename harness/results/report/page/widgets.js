"use strict";
// The parts that views are made of. Users' text only ever becomes text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const ROWS_AT_ONCE = 50;
let charts = [];

// The whole view is in the address, so that a link keeps it.
const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function address(changes) {
  const kept = Object.entries({ ...state(), ...changes }).filter(([, value]) => value !== undefined && value !== "");
  return "#" + new URLSearchParams(kept);
}

// Another view keeps the filters, the theme and the case, but not the last one's sorting and choices.
function viewAddress(view, more = {}) {
  const cleared = Object.fromEntries(Object.keys(state()).map((key) => [key, undefined]));
  const { q, device, theme, case: id, on } = state();
  return address({ ...cleared, view, q, device, theme, case: id, on, ...more });
}

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) made.setAttribute(name, value);
  }
  made.append(...children.flat(Infinity).filter((child) => child !== undefined && child !== false));
  return made;
}

const section = (title, ...children) => element("section", {}, element("h2", {}, title), children);
const note = (...children) => element("p", { class: "note" }, children);
const link = (href, text) => element("a", { href }, text);
const toned = (tone, text) => element("span", { class: tone }, text);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const distinct = (values) => [...new Set(values)];
const byValue = (x, y) => (typeof x === "number" && typeof y === "number" ? x - y : String(x).localeCompare(String(y), "en", { numeric: true }));
// Long ids wrap at their slashes and commas.
const breakable = (text) => text.split(/(?<=[/,])/).flatMap((part) => [part, element("wbr")]);

const tile = (figure, text, tone) => element("div", { class: "tile" }, element("b", { class: figure ? tone : undefined }, figure.toLocaleString("en")), element("span", {}, text));
const bar = (share, tone) => element("span", { class: `bar ${tone}` }, element("span", { style: `width: ${100 * share}%` }));
const legend = (keys) => element("ul", { class: "legend" }, keys.map(([sign, text]) => element("li", {}, sign, text)));

const timeText = (run) => run.started.replace("T", " ").slice(0, 16);
const shortCommit = (run) => run.commit.slice(0, 10);
const runLink = (run) => (run.commit ? [commitLink(run), " ", element("time", {}, `(${timeText(run)})`)] : timeText(run));

// Runs that do not name their repository are taken to be of the same one as the newest that does.
function commitLink(run) {
  const repository = run.repository || data.runs.findLast((other) => other.repository)?.repository;
  const isLinked = run.commit && /^https?:\/\//.test(repository);
  return element(isLinked ? "a" : "span", { class: "commit", href: isLinked ? `${repository}/commit/${encodeURIComponent(run.commit)}` : undefined }, shortCommit(run));
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

function costText(cost, isCount) {
  if (isCount) return `${cost.toLocaleString("en")} instr.`;
  return cost < 1e6 ? `${(cost / 1e3).toFixed(1)} µs` : `${(cost / 1e6).toFixed(2)} ms`;
}

function chooser(label, key, values, chosen, textOf = (value) => value) {
  const options = values.map((value) => element("option", { value, selected: value === chosen }, textOf(value)));
  const onchange = (event) => (location.hash = address({ [key]: event.target.value }));
  return element("label", {}, label, element("select", { id: `choose-${key}`, onchange }, options));
}

// The first items, and a button for more.
function someOf(name, items, show, atOnce = ROWS_AT_ONCE) {
  const limit = Number(state()[`${name}-rows`]) || atOnce;
  const onclick = () => (location.hash = address({ [`${name}-rows`]: 4 * limit }));
  const more = element("button", { id: `more-${name}`, class: "more", type: "button", onclick }, `Show more of ${items.length}`);
  return [show(items.slice(0, limit)), items.length > limit && more];
}

// A column has a title, a `value` to sort by, and perhaps a `cell` to show in its place.
function sortableTable(name, columns, items, atOnce) {
  const [sortedBy, direction] = (state()[`${name}-sort`] ?? "").split(":");
  const column = columns.find(({ title }) => title === sortedBy);
  const sign = direction === "descending" ? -1 : 1;
  const rows = column ? [...items].sort((x, y) => sign * byValue(column.value(x), column.value(y))) : items;
  const heads = columns.map(({ title, kind }, index) => {
    const next = title === sortedBy && sign === 1 ? "descending" : "ascending";
    const onclick = () => (location.hash = address({ [`${name}-sort`]: `${title}:${next}` }));
    const button = element("button", { id: `sort-${name}-${index}`, type: "button", onclick }, title);
    return element("th", { scope: "col", class: kind, "aria-sort": title === sortedBy && direction }, button);
  });
  const row = (item) => element("tr", {}, columns.map(({ title, kind, value, cell }) => element("td", { class: kind, "data-title": title }, (cell ?? value)(item))));
  const table = (shown) => element("table", { id: name }, element("thead", {}, element("tr", {}, heads)), element("tbody", {}, shown.map(row)));
  return items.length ? someOf(name, rows, (shown) => element("div", { class: "scroll" }, table(shown)), atOnce) : note("Nothing matches.");
}

function grid(corner, columns, rows, cellOf) {
  const head = element("tr", {}, element("th", {}, corner), columns.map((title) => element("th", { scope: "col" }, String(title))));
  const line = (title) => element("tr", {}, element("th", { scope: "row" }, String(title)), columns.map((column) => cellOf(title, column)));
  return element("div", { class: "scroll" }, element("table", { class: "grid" }, element("thead", {}, head), element("tbody", {}, rows.map(line))));
}

// It is drawn once the view is on the page, where it has a size.
function chart(description, config, height) {
  const canvas = element("canvas", { role: "img", "aria-label": description });
  const options = { animation: false, maintainAspectRatio: false, ...config.options };
  options.plugins = { legend: { display: false }, ...options.plugins };
  charts.push({ canvas, config: { ...config, options } });
  return element("div", { class: "chart", style: height && `height: ${height}px` }, canvas);
}
