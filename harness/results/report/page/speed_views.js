// The views that are about costs.

const MOST_BARS = 30;
// A copy on a CPU reads its destination too, so a kernel that only reads can be half as fast again, but no more.
const MOST_POSSIBLE_SHARE = 1.5;
// The least cost, as a multiple of the winner's, for each colour of the tuning space.
const HEAT_STEPS = [1, 1.05, 1.25, 1.5, 2, 4];

// The variant that last won, which need not be in the latest run.
const lastWinner = (c) => c.timed.find((result) => result.variant === data.variants[c.winners.at(-1)]);
const hasWinner = (c) => c.runs.at(-1) === c.run && !c.dropped;
const whyNoWinner = (c) => (c.dropped ? toned("warn", "not in the latest run") : c.checked.some(isFailure) ? toned("bad", "none: it fails") : toned("warn", "none in the latest run"));
const outdatedNote = (c) => !hasWinner(c) && note("Present winner: ", whyNoWinner(c), ". The last times are from ", runLink(data.runs[c.runs.at(-1)]), ".");
const ratioText = (ratio) => toned(ratio > 1 ? "bad" : "good", `${ratio > 1 ? "+" : "−"}${percent(Math.abs(ratio - 1))}`);
const caseKey = (c) => (c.counted ? `${c.device} (counts)` : c.device);
const caseLink = (view, c) => link(viewAddress(view, { case: c.id, on: caseKey(c) }), breakable(c.id));
const caseColumn = (view) => ({ title: "Case", kind: "name", value: ({ c }) => c.id, cell: ({ c }) => caseLink(view, c) });
const deviceColumn = { title: "Device", kind: "device", value: ({ c }) => c.device };
const chosenCase = (cases) => cases.find((c) => c.id === state().case && caseKey(c) === state().on) ?? cases[0];

function stepTable(name, steps, about = [caseColumn("history"), deviceColumn]) {
  const runOf = ({ c, at }) => data.runs[c.runs[at]];
  const columns = [
    ...about,
    { title: "Since", value: (step) => runOf(step).started, cell: (step) => runLink(runOf(step)) },
    { title: "Change", kind: "number", value: (step) => step.ratio, cell: (step) => ratioText(step.ratio) },
  ];
  return sortableTable(name, columns, steps);
}

function historyChart(c) {
  const failuresIn = new Map(c.failures);
  const numbers = distinct([...c.runs, ...failuresIn.keys()]).sort(byValue);
  const steps = new Map(c.steps.map((step) => [step.at, step]));
  const points = numbers.map((number) => {
    const at = c.runs.indexOf(number);
    return { run: data.runs[number], cost: c.costs[at], winner: data.variants[c.winners[at]], step: steps.get(at), failures: failuresIn.get(number) };
  });
  const tone = ({ step }) => color(!step ? "accent" : step.ratio > 1 ? "bad" : "good");
  const [divisor, unit] = c.counted ? [1, "Instructions, under emulation"] : Math.max(...c.costs) < 1e6 ? [1e3, "Time in µs"] : [1e6, "Time in ms"];
  const isOneDay = points[0].run.started.slice(0, 10) === points.at(-1).run.started.slice(0, 10);
  const labels = points.map(({ run }) => (isOneDay ? run.started.slice(11, 16) : run.started.slice(0, 10)));
  const marks = {
    id: "marks",
    beforeDatasetsDraw({ ctx, chartArea, scales }) {
      const width = Math.max(2, chartArea.width / points.length);
      ctx.fillStyle = color("bad-fill");
      points.forEach(({ failures }, at) => failures && ctx.fillRect(scales.x.getPixelForValue(at) - width / 2, chartArea.top, width + 0.5, chartArea.height));
    },
    afterDatasetsDraw({ ctx, chartArea, scales }) {
      points.filter(({ step }) => step).slice(-8).forEach((point, index) => {
        const x = scales.x.getPixelForValue(points.indexOf(point));
        ctx.fillStyle = tone(point);
        ctx.fillRect(x - 0.5, chartArea.top, 1, chartArea.height);
        ctx.textAlign = x > chartArea.right - 90 ? "right" : "left";
        ctx.fillText(` ${shortCommit(point.run)} `, x, chartArea.bottom - 20 - 14 * (index % 3));
      });
    },
  };
  const line = {
    data: points.map(({ cost }) => (cost ? cost / divisor : null)),
    borderColor: color("accent"),
    borderWidth: 1.5,
    pointBorderColor: points.map(tone),
    pointBackgroundColor: points.map((point) => (point.run.complete ? tone(point) : color("card"))),
    pointRadius: points.map(({ run, step }, at) => (step ? 6 : !run.complete || points.length < 40 || !points[at - 1]?.cost ? 3 : 0)),
  };
  const crosses = { data: points.map(({ failures }) => (failures ? 0 : null)), showLine: false, clip: false, pointStyle: "crossRot", pointRadius: 6, borderWidth: 2, borderColor: color("bad") };
  const callbacks = {
    title: ([{ dataIndex }]) => `${timeText(points[dataIndex].run)} ${shortCommit(points[dataIndex].run)}${points[dataIndex].run.complete ? "" : " (incomplete)"}`,
    label({ dataIndex, datasetIndex }) {
      const { cost, winner, failures } = points[dataIndex];
      return datasetIndex ? `${counted(failures, "variant")} failed` : `${costText(cost, c.counted)}: ${winner}`;
    },
  };
  const drawing = chart(`The best cost of ${c.id} in each run`, {
    type: "line",
    data: { labels, datasets: [line, crosses] },
    plugins: [marks],
    options: {
      interaction: { mode: "index", intersect: false },
      plugins: { tooltip: { callbacks, filter: ({ raw }) => raw !== null } },
      scales: { x: { offset: true, grid: { display: false }, ticks: { autoSkipPadding: 24, maxRotation: 0 } }, y: { beginAtZero: true, grace: "10%", title: { display: true, text: unit } } },
    },
  });
  const keys = [["accent", "●", "best variant"], ["bad", "●", "got slower"], ["good", "●", "got faster"], ["bad", "✕", "variants failed"], ["accent", "○", "incomplete run"]];
  return [drawing, legend(keys.map(([tone, sign, text]) => [toned(tone, sign), text]))];
}

// Counts and times are listed apart, so that sorting by cost never ranks one against the other.
function caseTables(view, cases) {
  const lastRatio = (c) => c.steps.at(-1)?.ratio ?? 1;
  return groupBy(cases, (c) => c.counted).map((own) => {
    const columns = [
      caseColumn(view),
      deviceColumn,
      { title: "Best variant", kind: "name", value: ({ c }) => (hasWinner(c) ? lastWinner(c).variant : ""), cell: ({ c }) => (hasWinner(c) ? breakable(lastWinner(c).variant) : whyNoWinner(c)) },
      { title: own[0].counted ? "Count" : "Time", kind: "number", value: ({ c }) => (hasWinner(c) ? c.costs.at(-1) : 0), cell: ({ c }) => (hasWinner(c) ? costText(c.costs.at(-1), c.counted) : "") },
      { title: "Last step", kind: "number", value: ({ c }) => lastRatio(c), cell: ({ c }) => (c.steps.length ? ratioText(lastRatio(c)) : "") },
    ];
    return section(own[0].counted ? "Cases under emulation" : "Cases", sortableTable(own[0].counted ? "counts" : "times", columns, own.map((c) => ({ c }))));
  });
}

function timedView(view, title, show) {
  return (cases) => {
    const timed = cases.filter((c) => c.costs.length);
    const interest = (c) => (view === "history" ? c.steps.length + Math.sign(c.failures.length) : hasWinner(c) * c.timed.length);
    const c = chosenCase([...timed].sort((x, y) => interest(y) - interest(x)));
    return c ? [section(breakable(c.id), outdatedNote(c), show(c)), caseTables(view, timed)] : section(title, note("No timed case matches."));
  };
}

const historyView = timedView("history", "History", (c) => [
  note(`${c.device}: the best variant of each run. `, link(viewAddress("space", { case: c.id, on: caseKey(c) }), "Its tuning space")),
  historyChart(c),
  c.steps.length > 0 && stepTable("steps", c.steps.map((step) => ({ ...step, c })), []),
]);

const spaceView = timedView("space", "Tuning space", (c) => {
  const winner = lastWinner(c);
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
    const heat = Math.max(0, HEAT_STEPS.findLastIndex((least) => best.cost >= least * winner.cost));
    const standing = best !== winner ? `${(best.cost / winner.cost).toFixed(2)}×` : hasWinner(c) ? "★ winner" : "won then";
    return element("td", { class: `heat heat${heat}${best === winner && hasWinner(c) ? " winner" : ""}`, title: best.variant }, costText(best.cost, c.counted), element("small", {}, standing));
  };
  return [
    note(`${c.device}. The winner ${hasWinner(c) ? "is" : "then was"} `, breakable(winner.variant), ". Each cell is the best over the other parameters. ", link(viewAddress("history", { case: c.id, on: caseKey(c) }), "Its history")),
    element("div", { class: "controls" }, chooser("Kernel", "kernel", kernels, kernel), down && chooser("Rows", "down", names, down), across && chooser("Columns", "across", others, across)),
    grid([down, across].filter(Boolean).join(" \\ "), levels(across), levels(down), cell),
    legend(HEAT_STEPS.map((least, step) => [element("span", { class: `swatch heat${step}` }), step ? `from ${least}×` : "within 5% of the winner"])),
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
  const sections = groupBy(cases.filter(hasWinner).flatMap(bestOfKernels), ({ c }) => caseKey(c)).map((own, index) => {
    own.sort((x, y) => y.share - x.share);
    const { c } = own[0];
    const isImpossible = (result) => !c.counted && result.share > MOST_POSSIBLE_SHARE;
    const impossible = own.filter(isImpossible).length;
    const bars = groupBy(own.filter((result) => !isImpossible(result)), (result) => result.kernel).map(([best]) => ({ label: best.kernel, share: best.share, tone: "accent" }));
    const columns = [
      caseColumn("space"),
      { title: "Variant", kind: "name", value: (result) => result.variant, cell: (result) => breakable(result.variant) },
      { title: "Share", kind: "number", value: (result) => result.share, cell: (result) => (isImpossible(result) ? toned("warn", `⚠ ${percent(result.share)}, impossible`) : percent(result.share)) },
    ];
    return section(
      c.device,
      note(c.counted ? "Bytes for each instruction under emulation, beside a copy's. This is no speed." : "The peak is the rate of a plain copy in the same run. Small tensors and long sums stay far below it."),
      impossible > 0 && note(toned("warn", `⚠ The chart leaves out ${counted(impossible, "share")} of over ${percent(MOST_POSSIBLE_SHARE)}. `), "Memory cannot be that fast: the copy was disturbed, the tensors stayed in a cache, or the kernel skips part of its input."),
      bars.length > 0 && shareBars(`Each kernel's best share on ${c.device}`, c.counted ? "% of a copy's bytes an instruction" : "% of the copy rate, in its best case", bars),
      sortableTable(`peak${index}`, columns, own),
    );
  });
  return sections.length ? sections : section("Share of peak", note("No timed case matches."));
}

function modelView() {
  const { q = "", device } = state();
  const models = data.models.filter((one) => !device || one.device === device);
  const title = (one) => `${one.name} on ${one.device}`;
  const model = models.find((one) => title(one) === state().model) ?? models[0];
  if (!model) return section("Model", note("No run of a model matches. The command fuselab graph makes one."));
  const cost = (value) => (value ? costText(value, model.counted) : "");
  const sum = (costOf) => model.nodes.reduce((total, node) => total + (costOf(node) ?? 0), 0);
  const total = sum((node) => node.cost);
  const untuned = sum((node) => node.default_cost ?? node.cost);
  const isTuned = model.nodes.some((node) => node.default_cost);
  const longest = Math.max(...model.nodes.flatMap((node) => [node.cost ?? 0, node.default_cost ?? 0]));
  const gain = (node) => (node.default_cost ? node.default_cost / node.cost : 1);
  const layer = (node) => [element("b", {}, breakable(node.name)), model.failed.includes(node.name) && toned("bad", " ✗ fails"), node.case_id && element("small", {}, breakable(node.case_id))];
  const entry = ({ table }) => table && element("small", {}, table.stale ? toned("warn", "stale entry") : { exact: "tuned for this case", nearest: "tuned for a near case" }[table.match] ?? "default");
  const columns = [
    { title: "No.", kind: "number", value: (node) => node.order },
    { title: "Layer", kind: "name", value: (node) => node.name, cell: layer },
    { title: "Runs on", kind: "name", value: (node) => node.variant ?? "", cell: (node) => (node.variant ? [breakable(node.variant), entry(node)] : toned("muted", node.runs_on ?? "not run")) },
    { title: "Share", kind: "number", value: (node) => node.cost ?? 0, cell: (node) => node.cost && [element("span", { class: "pair" }, bar(node.cost / longest, "accent"), node.default_cost && bar(node.default_cost / longest, "muted")), element("span", { class: "figure" }, percent(node.cost / total))] },
    { title: model.counted ? "Count" : "Time", kind: "number", value: (node) => node.cost ?? 0, cell: (node) => cost(node.cost) },
    isTuned && { title: "Default", kind: "number", value: (node) => node.default_cost ?? 0, cell: (node) => cost(node.default_cost) },
    isTuned && { title: "Gain", kind: "number", value: gain, cell: (node) => node.default_cost && `${gain(node).toFixed(2)}×` },
  ];
  const matches = (node) => q.toLowerCase().split(/\s+/).every((word) => `${node.name} ${node.case_id}/${node.variant} ${title(model)}`.toLowerCase().includes(word));
  const run = data.runs[model.run];
  return [
    models.length > 1 && element("div", { class: "controls" }, chooser("Model", "model", models.map(title), title(model))),
    element("div", { class: "tiles" }, tile(cost(total) || "–", isTuned ? "with the table" : "with default variants"), isTuned && [tile(cost(untuned), "with default variants"), tile(`${(untuned / total).toFixed(2)}×`, "gain from tuning")], tile(`${model.nodes.filter((node) => node.variant).length} of ${model.nodes.length}`, "layers on the device")),
    section(
      title(model),
      note("The layers after fusion, in order, at ", runLink(run), `. ${model.counted ? "Instructions are counted under emulation." : "Each is timed alone, from cold caches."} Totals leave out the layers that have no time.`),
      model.failed.length > 0 && note(toned("bad", `Failing: ${distinct(model.failed).join(", ")}. `), link(viewAddress("attention", { q: undefined }), "See the causes")),
      isTuned && legend([[bar(1, "accent"), "with the table"], [bar(1, "muted"), "default variant"]]),
      sortableTable("layers", columns.filter(Boolean), model.nodes.map((node, index) => ({ ...node, order: index + 1 })).filter(matches), 200),
    ),
  ];
}
