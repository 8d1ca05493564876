// Each view takes the cases that the filters leave, and gives the elements of the page. These are about verdicts.

const RECENT_RUNS = 10;
const NEAR_BOUND = 0.9;
const MOST_LISTED = 200;
const LEFT_OUT = "left out: ";

const isFailure = (result) => result.status !== "pass" && result.status !== "skipped";
const resultsOf = (cases) => cases.flatMap((c) => c.checked.filter(c.shows).map((result) => ({ ...result, c })));
const resultId = (result) => `${result.c.id}/${result.variant}`;

// One entry for each cause, as in the terminal. Those that began last come first.
function failureList(name, results) {
  const causes = groupBy(results, (result) => result.cause ?? `${result.kernel} ${result.lines[0]}`);
  const earliest = (group) => group.reduce((x, y) => (y.since < x.since ? y : x));
  causes.sort((x, y) => (earliest(y).since ?? -1) - (earliest(x).since ?? -1));
  const show = (group) => {
    const [first] = group;
    const { since, lastPass } = earliest(group);
    const title = toned(first.known || !isFailure(first) ? "warn" : "bad", `${first.known ? "known failure" : first.status} (${first.kind}) `);
    const others = group.slice(0, MOST_LISTED).map(resultId).join("\n") + (group.length > MOST_LISTED ? "\n…" : "");
    return element(
      "details",
      { class: "cause", open: causes.length <= 3 && "" },
      element("summary", {}, title, element("b", {}, first.kernel), `, ${first.c.dtype}: ${counted(group.length, "result")} on ${first.c.device}`),
      first.known && note(`Known: ${first.known}`),
      since !== undefined && note("First failed at ", runLink(data.runs[since]), lastPass === undefined ? ". No earlier run has it passing." : [". Last passed at ", runLink(data.runs[lastPass]), "."]),
      first.c.dropped && note("Last checked at ", runLink(data.runs[first.c.run]), ". Later runs did not have this case."),
      element("pre", {}, [resultId(first), ...first.lines].join("\n")),
      first.map.length > 0 && element("pre", { class: "map" }, first.map.join("\n")),
      first.command !== "" && [element("h3", {}, "To reproduce it"), element("pre", { class: "command" }, first.command)],
      group.length > 1 && element("details", {}, element("summary", {}, `All ${group.length} results`), element("pre", {}, others)),
    );
  };
  return someOf(name, causes, (shown) => shown.map(show));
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
  const problem = (run) => note(toned("warn", run.complete ? "Not all checked: " : "Incomplete: "), `${run.file}, `, runLink(run), `. ${run.problems.slice(0, 3).join("; ")}`);
  return [
    element(
      "div",
      { class: "tiles" },
      tile(failures.length, failures.length ? `failing, from ${counted(distinct(failures.map((result) => result.cause)).length, "cause")}` : "failing", "bad"),
      tile(slower.length, "cases got slower", "bad"),
      tile(faster.length, "cases got faster", "good"),
      tile(results.filter((result) => result.status === "pass").length, "passing", "good"),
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

// Of one kernel's passing results.
function kernelCoverage(results) {
  const all = results.map((result) => data.checks[result.checks]);
  // A search's other candidates and a model's nodes were only screened, and would blur the figures.
  const gated = all.filter((one) => !one.whole_gate);
  const checks = gated.length ? gated : all;
  const measured = checks.map(({ lines }) => lines).filter((lines) => lines?.total);
  const outcomes = checks.flatMap((one) => Object.entries(one).filter(([name, outcome]) => name !== "built" && typeof outcome === "string"));
  return {
    kernel: results[0].kernel,
    checks,
    lines: measured.sort((x, y) => x.reached / x.total - y.reached / y.total)[0],
    neverRan: distinct(measured.flatMap((lines) => lines.never_ran ?? [])).sort(byValue),
    outcomes: groupBy(outcomes, String).map((same) => ({ name: same[0][0].replaceAll("_", " "), outcome: same[0][1], count: same.length })),
  };
}

function coverageView(cases) {
  const passed = resultsOf(cases).filter((result) => result.status === "pass" && result.checks !== undefined);
  const span = (title, key) => {
    const values = ({ checks }) => distinct(checks.flatMap((one) => one[key] ?? [])).sort(byValue);
    const cell = (row) => distinct([values(row)[0], values(row).at(-1)]).map((value) => value?.toLocaleString("en")).join(" to ") || toned("muted", "not recorded");
    return { title, kind: "number", value: (row) => values(row)[0] ?? -1, cell };
  };
  const share = ({ lines }) => (lines ? lines.reached / lines.total : -1);
  const linesCell = (row) => (row.lines ? [`${row.lines.reached} of ${row.lines.total} `, bar(share(row), share(row) < 1 ? "warn" : "good")] : toned("muted", "not measured"));
  const isGap = ({ outcome }) => outcome.startsWith(LEFT_OUT);
  const deeper = ({ outcomes, checks, neverRan }) => {
    const some = (count) => (count < checks.length ? ` (${count} of ${checks.length})` : "");
    const line = (one) => element("div", {}, isGap(one) ? toned("warn", `○ ${one.name}`) : toned("good", `✓ ${one.name}`), some(one.count), one.outcome !== "passed" && toned("muted", `: ${one.outcome.replace(LEFT_OUT, "")}`));
    return [neverRan.length > 0 && element("div", {}, toned("warn", "○ never ran"), toned("muted", `: ${neverRan.join(", ")}`)), [...outcomes].sort((x, y) => isGap(y) - isGap(x)).map(line)];
  };
  const columns = [
    { title: "Kernel", kind: "device", value: (row) => row.kernel, cell: (row) => element("b", {}, row.kernel) },
    { title: "Passed", kind: "number", value: (row) => row.checks.length },
    span("Probes", "probes"),
    span("Input sets", "input_sets"),
    span("Largest tensor", "largest_tensor"),
    { title: "Lines reached", kind: "number", value: share, cell: linesCell },
    { title: "Other checks", kind: "name", value: (row) => row.outcomes.filter(isGap).length, cell: deeper },
  ];
  const ofDevice = (own, index) => {
    const rows = groupBy(own, (result) => result.kernel).map(kernelCoverage).sort((x, y) => y.neverRan.length - x.neverRan.length);
    return section(
      own[0].c.device,
      note("What each kernel's passing results have been through. Those that were only screened count if there are no others. The lines are those of its least covered variant. ", toned("good", "✓"), " marks a check that ran, and ", toned("warn", "○"), " one that was left out."),
      sortableTable(`coverage${index}`, columns, rows),
    );
  };
  return passed.length ? groupBy(passed, ({ c }) => c.device).map(ofDevice) : section("Coverage", note("No passing result matches."));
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
  const count = (title, key, tone) => ({ title, kind: "number", value: (run) => run[key], cell: (run) => toned(run[key] ? tone : "muted", run[key].toLocaleString("en")) });
  const stateOf = (run) => (!run.complete ? ["warn", "incomplete"] : run.failed ? ["bad", "failed"] : run.problems.length ? ["warn", "not all checked"] : ["good", "passed"]);
  const columns = [
    { title: "Started", value: (run) => run.started, cell: timeText },
    { title: "Commit", value: (run) => run.commit, cell: commitLink },
    { title: "Command", value: (run) => run.command },
    { title: "State", value: (run) => stateOf(run)[1], cell: (run) => toned(...stateOf(run)) },
    { title: "File", kind: "name", value: (run) => run.file },
    count("Passed", "passed"),
    count("Failed", "failed", "bad"),
    count("Known", "known", "warn"),
    count("Skipped", "skipped", "warn"),
  ];
  return section("Runs", sortableTable("runs", columns, [...data.runs].reverse()));
}
