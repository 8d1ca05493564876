// Each view takes the cases that the filters leave, and gives the elements of the page.

const RECENT_RUNS = 10;
const NEAR_BOUND = 0.9;
const MOST_BARS = 30;

const isFailure = (result) => result.status !== "pass" && result.status !== "skipped";
const resultsOf = (cases) => cases.flatMap((c) => c.checked.filter(c.shows).map((result) => ({ ...result, c })));
const winnerOf = (c) => c.timed.find((result) => result.variant === data.variants[c.winners.at(-1)]);
const runText = (run) => `${run.started.replace("T", " ").slice(0, 16)}${run.commit ? `, ${run.commit.slice(0, 10)}` : ""}`;
const ratioText = (ratio) => toned(ratio > 1 ? "bad" : "good", `${ratio > 1 ? "+" : "−"}${percent(Math.abs(ratio - 1))}`);
const caseKey = (c) => (c.counted ? `${c.device} (counts)` : c.device);
const caseLink = (view, c) => link(viewAddress(view, { case: c.id, on: caseKey(c) }), breakable(c.id));
const caseColumn = (view) => ({ title: "Case", kind: "name", value: ({ c }) => c.id, cell: ({ c }) => caseLink(view, c) });
const deviceColumn = { title: "Device", kind: "device", value: ({ c }) => c.device };
const chosenCase = (cases) => cases.find((c) => c.id === state().case && caseKey(c) === state().on) ?? cases[0];

function failureList(name, failures) {
  const show = (result) =>
    element(
      "details",
      { open: failures.length <= 3 && "" },
      element(
        "summary",
        {},
        toned(result.known || !isFailure(result) ? "warn" : "bad", `${result.known ? "known failure" : result.status} (${result.kind}) `),
        breakable(`${result.c.id}/${result.variant} on ${result.c.device}`),
      ),
      element("pre", {}, [result.known && `known: ${result.known}`, `run: ${runText(data.runs[result.c.run])}`, ...result.lines].filter(Boolean).join("\n")),
    );
  return someOf(name, failures, (shown) => shown.map(show));
}

function stepTable(name, steps, about = [caseColumn("history"), deviceColumn]) {
  const runOf = ({ c, at }) => data.runs[c.runs[at]];
  const columns = [
    ...about,
    { title: "Since", value: (step) => runOf(step).started, cell: (step) => runText(runOf(step)) },
    { title: "Change", kind: "number", value: (step) => step.ratio, cell: (step) => ratioText(step.ratio) },
  ];
  return sortableTable(name, columns, steps);
}

function attentionView(cases) {
  const results = resultsOf(cases);
  const failures = results.filter((result) => isFailure(result) && !result.known);
  const isRecent = (c, step) => step && c.costs.length - step.at <= RECENT_RUNS;
  const recent = cases.filter((c) => isRecent(c, c.steps.at(-1))).map((c) => ({ ...c.steps.at(-1), c }));
  const slower = recent.filter((step) => step.ratio > 1).sort((x, y) => y.ratio - x.ratio);
  const faster = recent.filter((step) => step.ratio < 1).sort((x, y) => x.ratio - y.ratio);
  const newest = new Set([data.runs.length - 1, ...cases.map((c) => c.run)]);
  const unfinished = data.runs.filter((run, number) => (!run.complete || run.problems.length) && (newest.has(number) || data.runs.length - number <= RECENT_RUNS));
  const tile = (count, text, tone) => element("div", { class: "tile" }, element("b", { class: count ? tone : undefined }, count.toLocaleString("en")), element("span", {}, text));
  const problem = (run) => note(toned("warn", run.complete ? "Not all checked: " : "Incomplete: "), `${run.file} (${runText(run)}). ${run.problems.slice(0, 3).join("; ")}`);
  return [
    element(
      "div",
      { class: "tiles" },
      tile(failures.length, "failing variants", "bad"),
      tile(slower.length, "cases got slower", "bad"),
      tile(faster.length, "cases got faster", "good"),
      tile(results.filter((result) => result.status === "pass").length, "variants pass", "good"),
    ),
    !failures.length && !slower.length && !unfinished.length && section("Nothing needs attention", note(cases.length ? `No variant fails, and no case has become slower in its last ${RECENT_RUNS} runs.` : "No case matches the filters.")),
    unfinished.length > 0 && section("Runs that did not do all their work", unfinished.map(problem)),
    failures.length > 0 && section("Failures", failureList("failures", failures)),
    slower.length > 0 && section("Slower", stepTable("slower", slower)),
    faster.length > 0 && section("Faster", stepTable("faster", faster)),
  ];
}

function matrixView(cases) {
  const results = resultsOf(cases);
  const cellKey = (c) => JSON.stringify([c.device, c.op, c.dtype]);
  const cells = new Map(groupBy(results, ({ c }) => cellKey(c)).map((group) => [cellKey(group[0].c), group]));
  const types = distinct(cases.map((c) => c.dtype)).sort();
  const cell = (device, op, dtype) => {
    const key = cellKey({ device, op, dtype });
    const own = cells.get(key);
    if (!own) return element("td", {}, "–");
    const passed = own.filter((result) => result.status === "pass").length;
    const failed = own.filter(isFailure).length;
    const tone = own.some((result) => isFailure(result) && !result.known) ? "bad" : failed || !passed ? "warn" : "good";
    const text = failed ? `✗ ${failed} of ${passed + failed} fail` : passed ? `✓ ${passed}` : `${own.length} skipped`;
    return element("td", { class: tone }, passed < own.length ? link(address({ cell: key }), text) : text);
  };
  const chosen = cells.get(state().cell);
  const listed = chosen ? chosen.filter((result) => result.status !== "pass") : results.filter(isFailure);
  const ofDevice = (own) => section(own[0].device, grid("", types, distinct(own.map((c) => c.op)).sort(), (op, dtype) => cell(own[0].device, op, dtype)));
  return [
    cases.length ? groupBy(cases, (c) => c.device).map(ofDevice) : section("Pass and fail", note("Nothing matches.")),
    listed.length > 0 && section(chosen ? `${chosen[0].c.op}, ${chosen[0].c.dtype}, ${chosen[0].c.device}` : "Failures", failureList("failures", listed)),
  ];
}

function historyChart(c) {
  const runs = c.runs.map((number) => data.runs[number]);
  const stepAt = new Map(c.steps.map((step) => [step.at, step]));
  const tone = (at) => color(!stepAt.has(at) ? "accent" : stepAt.get(at).ratio > 1 ? "bad" : "good");
  const [divisor, unit] = c.counted ? [1, "Instructions, under emulation"] : Math.max(...c.costs) < 1e6 ? [1e3, "Time in µs"] : [1e6, "Time in ms"];
  const isOneDay = runs[0].started.slice(0, 10) === runs.at(-1).started.slice(0, 10);
  const labels = runs.map(({ started }) => (isOneDay ? started.slice(11, 16) : started.slice(0, 10)));
  const marks = {
    id: "marks",
    afterDatasetsDraw({ ctx, chartArea, scales }) {
      c.steps.slice(-8).forEach(({ at }, index) => {
        const x = scales.x.getPixelForValue(at);
        ctx.fillStyle = tone(at);
        ctx.fillRect(x - 0.5, chartArea.top, 1, chartArea.height);
        ctx.textAlign = x > chartArea.right - 90 ? "right" : "left";
        ctx.fillText(` ${runs[at].commit.slice(0, 10)} `, x, chartArea.bottom - 10 - 14 * (index % 3));
      });
    },
  };
  const line = {
    data: c.costs.map((cost) => cost / divisor),
    borderColor: color("accent"),
    borderWidth: 1.5,
    pointBackgroundColor: runs.map((run, at) => (run.complete ? tone(at) : color("card"))),
    pointRadius: runs.map((run, at) => (stepAt.has(at) ? 6 : !run.complete || runs.length < 40 ? 3 : 0)),
  };
  const callbacks = {
    title: ([{ dataIndex }]) => runText(runs[dataIndex]) + (runs[dataIndex].complete ? "" : " (incomplete)"),
    label: ({ dataIndex }) => `${costText(c.costs[dataIndex], c.counted)}: ${data.variants[c.winners[dataIndex]]}`,
  };
  return chart(`The best cost of ${c.id} in each run`, {
    type: "line",
    data: { labels, datasets: [line] },
    plugins: [marks],
    options: {
      interaction: { mode: "index", intersect: false },
      plugins: { tooltip: { callbacks } },
      scales: { x: { offset: runs.length < 40, grid: { display: false }, ticks: { autoSkipPadding: 24, maxRotation: 0 } }, y: { beginAtZero: true, grace: "10%", title: { display: true, text: unit } } },
    },
  });
}

// Counts and times are listed apart, so that sorting by cost never ranks one against the other.
function caseTables(view, cases) {
  const lastRatio = (c) => c.steps.at(-1)?.ratio ?? 1;
  return groupBy(cases, (c) => c.counted).map((own) => {
    const columns = [
      caseColumn(view),
      deviceColumn,
      { title: "Best variant", kind: "name", value: ({ c }) => winnerOf(c).variant, cell: ({ c }) => breakable(winnerOf(c).variant) },
      { title: own[0].counted ? "Count" : "Time", kind: "number", value: ({ c }) => c.costs.at(-1), cell: ({ c }) => costText(c.costs.at(-1), c.counted) },
      { title: "Last step", kind: "number", value: ({ c }) => lastRatio(c), cell: ({ c }) => (c.steps.length ? ratioText(lastRatio(c)) : "") },
    ];
    return section(own[0].counted ? "Cases under emulation" : "Cases", sortableTable(own[0].counted ? "counts" : "times", columns, own.map((c) => ({ c }))));
  });
}

function timedView(view, title, show) {
  return (cases) => {
    const timed = cases.filter((c) => c.costs.length);
    const interest = (c) => (view === "history" ? c.steps : c.timed).length;
    const c = chosenCase([...timed].sort((x, y) => interest(y) - interest(x)));
    return c ? [section(breakable(c.id), show(c)), caseTables(view, timed)] : section(title, note("No timed case matches."));
  };
}

const historyView = timedView("history", "History", (c) => [
  note(`${c.device}: the best variant of each run. `, link(viewAddress("space", { case: c.id, on: caseKey(c) }), "Its tuning space")),
  historyChart(c),
  c.steps.length > 0 && stepTable("steps", c.steps.map((step) => ({ ...step, c })), []),
]);

const spaceView = timedView("space", "Tuning space", (c) => {
  const winner = winnerOf(c);
  const kernels = distinct(c.timed.map((result) => result.kernel));
  const kernel = kernels.includes(state().kernel) ? state().kernel : winner.kernel;
  const own = c.timed.filter((result) => result.kernel === kernel);
  const levels = (name) => distinct(own.map((result) => result.parameters[name] ?? "")).sort(byValue);
  const names = Object.keys(own[0].parameters).sort((x, y) => levels(y).length - levels(x).length);
  const down = names.includes(state().down) ? state().down : names[0];
  const others = names.filter((name) => name !== down);
  const across = others.includes(state().across) ? state().across : others[0];
  const cell = (row, column) => {
    const here = own.filter(({ parameters }) => (parameters[down] ?? "") === row && (parameters[across] ?? "") === column);
    const best = here.includes(winner) ? winner : here.filter((result) => result.cost).sort((x, y) => x.cost - y.cost)[0];
    if (!best) return element("td", { class: here.some(isFailure) ? "bad" : undefined }, here[0]?.status ?? "–");
    const behind = Math.min(1, Math.max(0, Math.log2(best.cost / winner.cost) / 1.5));
    const style = `background: hsl(${205 - 175 * behind ** 0.7} ${60 + 25 * behind}% ${72 + 6 * behind}%)`;
    return element("td", { class: best === winner ? "heat winner" : "heat", style, title: best.variant }, costText(best.cost, c.counted), element("small", {}, best === winner ? "★ winner" : `${(best.cost / winner.cost).toFixed(2)}×`));
  };
  return [
    note(`${c.device}. The winner is ${winner.variant}. Each cell is the best over the other parameters. `, link(viewAddress("history", { case: c.id, on: caseKey(c) }), "Its history")),
    element("div", { class: "controls" }, chooser("Kernel", "kernel", kernels, kernel), down && chooser("Rows", "down", names, down), across && chooser("Columns", "across", others, across)),
    grid([down, across].filter(Boolean).join(" \\ "), levels(across), levels(down), cell),
  ];
});

function shareBars(description, title, bars) {
  const shown = bars.slice(0, MOST_BARS);
  // Labels get at most half the chart's width, and would be cut off without a sign.
  const fitted = (label, letters) => (label.length > letters ? `${label.slice(0, letters - 12)}…${label.slice(-11)}` : label);
  const callback = (index) => fitted(shown[index].label, innerWidth < 600 ? 20 : 44);
  const config = {
    type: "bar",
    data: { labels: shown.map(({ label }) => label), datasets: [{ data: shown.map(({ share }) => 100 * share), backgroundColor: shown.map(({ tone }) => color(tone)), maxBarThickness: 18 }] },
    options: { indexAxis: "y", scales: { x: { beginAtZero: true, suggestedMax: 100, title: { display: true, text: title } }, y: { grid: { display: false }, ticks: { autoSkip: false, callback } } } },
  };
  return chart(description, config, 70 + 26 * shown.length);
}

function peakView(cases) {
  const bestOfKernels = (c) => groupBy(c.timed.filter((result) => result.share && c.shows(result)), (result) => result.kernel).map((own) => ({ ...own.sort((x, y) => y.share - x.share)[0], c }));
  const sections = groupBy(cases.flatMap(bestOfKernels), ({ c }) => caseKey(c)).map((own, index) => {
    own.sort((x, y) => y.share - x.share);
    const { c } = own[0];
    const bars = groupBy(own, (result) => result.kernel).map(([best]) => ({ label: best.kernel, share: best.share, tone: "accent" }));
    const columns = [
      caseColumn("space"),
      { title: "Variant", kind: "name", value: (result) => result.variant, cell: (result) => breakable(result.variant) },
      { title: "Share", kind: "number", value: (result) => result.share, cell: (result) => percent(result.share) },
    ];
    return section(
      c.device,
      note(c.counted ? "Bytes for each instruction under emulation, beside a copy's. This is no speed." : "The peak is the rate of a plain copy in the same run. Small tensors and long sums stay far below it."),
      shareBars(`Each kernel's best share on ${c.device}`, c.counted ? "% of a copy's bytes an instruction" : "% of the copy rate, in its best case", bars),
      sortableTable(`peak${index}`, columns, own),
    );
  });
  return sections.length ? sections : section("Share of peak", note("No timed case matches."));
}

function errorView(cases) {
  const passed = resultsOf(cases).filter((result) => result.status === "pass").sort((x, y) => y.bound - x.bound);
  const bars = groupBy(passed, (result) => `${result.kernel} ${result.c.dtype}`).map(([worst]) => ({ label: `${worst.kernel} ${worst.c.dtype}`, share: worst.bound, tone: worst.bound > NEAR_BOUND ? "warn" : "accent" }));
  const columns = [
    { ...caseColumn("space"), cell: ({ c }) => breakable(c.id) },
    deviceColumn,
    { title: "Variant", kind: "name", value: (result) => result.variant, cell: (result) => breakable(result.variant) },
    { title: "Of its bound", kind: "number", value: (result) => result.bound, cell: (result) => percent(result.bound) },
    { title: "ULP", kind: "number", value: (result) => result.ulp, cell: (result) => result.ulp.toPrecision(3) },
  ];
  return section(
    "Error against its bound",
    note("The largest share of an element's bound that a passing variant used. Rounding to 8 bits alone uses all of it."),
    bars.length > 0 && shareBars("Each kernel's largest error", "% of the bound, at worst", bars),
    sortableTable("errors", columns, passed),
  );
}

function runsView() {
  const columns = [
    { title: "Started", value: (run) => run.started },
    { title: "Commit", value: (run) => run.commit.slice(0, 10) },
    { title: "File", kind: "name", value: (run) => run.file },
    { title: "Command", value: (run) => run.command },
    { title: "Results", kind: "number", value: (run) => run.results },
    { title: "State", value: (run) => Number(run.complete), cell: (run) => (run.complete ? "complete" : toned("warn", "incomplete")) },
  ];
  return section("Runs", sortableTable("runs", columns, [...data.runs].reverse()));
}
