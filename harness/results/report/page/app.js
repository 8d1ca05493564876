// Draws the view that the address names.

const VIEWS = new Map([
  ["attention", ["Attention", attentionView]],
  ["matrix", ["Pass and fail", matrixView]],
  ["coverage", ["Coverage", coverageView]],
  ["history", ["History", historyView]],
  ["space", ["Tuning space", spaceView]],
  ["model", ["Model", modelView]],
  ["peak", ["Share of peak", peakView]],
  ["errors", ["Error", errorView]],
  ["runs", ["Runs", runsView]],
]);
const byId = (id) => document.getElementById(id);
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let drawn = [];

// Every word must be in the case, in its device, or in one and the same variant.
function filteredCases() {
  const { q = "", device } = state();
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  return data.cases
    .filter((c) => !device || c.device === device)
    .map((c) => {
      const lacking = words.filter((word) => !`${c.id} ${c.device}`.toLowerCase().includes(word));
      return { ...c, shows: (result) => lacking.every((word) => `${c.id}/${result.variant}`.toLowerCase().includes(word)) };
    })
    .filter((c) => c.checked.some(c.shows))
    .sort((x, y) => x.counted - y.counted);
}

function render() {
  const { q = "", device = "", theme, view } = state();
  const name = VIEWS.has(view) ? view : "attention";
  const focused = document.activeElement.id;
  document.documentElement.dataset.theme = theme ?? (prefersDark.matches ? "dark" : "light");
  if (byId("filter").value !== q) byId("filter").value = q;
  byId("device").value = device;
  const tab = ([key, [title]]) => element("a", { id: `view-${key}`, href: viewAddress(key), "aria-current": key === name && "page" }, title);
  byId("views").replaceChildren(...[...VIEWS].map(tab));

  drawn.forEach((old) => old.destroy());
  charts = [];
  byId("view").replaceChildren(element("div", {}, VIEWS.get(name)[1](filteredCases())));
  Object.assign(Chart.defaults, { color: color("muted"), borderColor: color("line") });
  drawn = charts.map(({ canvas, config }) => new Chart(canvas, config));
  // Redrawing must not cost keyboard users their place.
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function onAddressChange({ oldURL }) {
  const old = new URLSearchParams(new URL(oldURL).hash.slice(1));
  const wasInView = byId("view").contains(document.activeElement);
  render();
  if (["view", "case", "on"].some((key) => (old.get(key) ?? undefined) !== state()[key]) && wasInView) {
    byId("view").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

const devices = distinct(data.cases.map((c) => c.device));
const latest = data.runs.at(-1);
byId("about").append(element("span", {}, `${counted(data.runs.length, "run")} on ${counted(devices.length, "device")}. Latest: `, runLink(latest), !latest.complete && ", incomplete"));
byId("device").append(element("option", { value: "" }, "All"), ...devices.map((value) => element("option", { value }, value)));
byId("device").addEventListener("change", ({ target }) => (location.hash = address({ device: target.value })));
byId("filter").addEventListener("input", ({ target }) => location.replace(address({ q: target.value })));
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("theme").addEventListener("click", () => location.replace(address({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" })));
prefersDark.addEventListener("change", render);
addEventListener("hashchange", onAddressChange);
render();
