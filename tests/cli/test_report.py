"""The dashboard, opened from a file in headless Chromium."""

from pathlib import Path

import pytest
from conftest import Project, wait_until
from made_up_runs import HOSTILE, failed, timed, write_run
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

VIEWS = ["attention", "matrix", "coverage", "history", "space", "model", "peak", "errors", "runs"]
STEP_DAY = 9
FAILING_DAY = 12
REPOSITORY = "https://example.com/a/b"
CHECKED = {"probes": 187, "input_sets": 3, "races": "passed", "guard_pages": "left out: it has its own memory"}
CHECKED |= {"lines": {"reached": 120, "total": 124, "never_ran": ["relu.cl:40-43"]}}
DRIVER = "/usr/bin/chromedriver"


@pytest.fixture(scope="module")
def address(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("report"), cache)
    for day in range(1, 15):
        cost = 150_000 if day >= STEP_DAY else 100_000
        results = [timed(111, cost * v + day + x, vec_size=v, local_x=x) for v in (4, 8) for x in (64, 128)]
        results += [timed(222, 50_000 + day) | {"checked": CHECKED}, failed(333, HOSTILE, kernel=HOSTILE[:-1])]
        results += [
            (failed(size, kernel="tail") if day >= FAILING_DAY else timed(size, 900, kernel="tail"))
            for size in (444, 555)
        ]
        results.append(timed(666, 10, kernel="cached"))
        results[-1]["timing"]["share_of_copy_rate"] = 9
        write_run(project, f"runs/{day}.json", results, day=day, complete=day != 13, repository=REPOSITORY)
    model = project.read(write_run(project, "runs/model.json", [], command="graph", configs=["net.onnx"]))
    nodes = [
        {"name": HOSTILE[:-1], "cost": 1000, "default_cost": 5000},
        {"name": "add", "cost": 3000},
        {"name": "flat"},
    ]
    project.write("runs/model.json", model | {"graph": {"nodes": nodes}})
    write_run(project, "runs/counts.json", [timed(111, 900, unit="instructions")], key="neon:emulated")
    run = project.fuselab("report", "runs", "-o", "report.html")
    assert run.code == 0, run.err
    return (project.folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    if not Path(DRIVER).exists():
        pytest.skip("Chromium's driver is not installed")
    options = webdriver.ChromeOptions()
    for argument in (
        "--headless=new",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(DRIVER), options=options) as driver:
        yield driver


@pytest.fixture
def page(browser, address):
    browser.get("about:blank")
    browser.set_window_size(1280, 900)
    browser.get(address)
    yield browser
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def text(page):
    return page.find_element(By.ID, "view").text


def show(page, view):
    page.find_element(By.ID, f"view-{view}").send_keys(Keys.ENTER)
    wait_until(lambda: page.execute_script("return document.querySelector('[aria-current]').id") == f"view-{view}", 10)


def rows(page, table):
    return page.execute_script(
        "return [...document.getElementById(arguments[0]).tBodies[0].rows].map((row) => [...row.cells].map((cell) => cell.textContent))",
        table,
    )


def test_a_cause_is_listed_once_with_a_link_to_its_first_commit(page):
    newest, _ = page.find_elements(By.CLASS_NAME, "cause")
    assert "tail, f32: 2 results" in newest.text
    links = [link.get_attribute("href") for link in newest.find_elements(By.TAG_NAME, "a")]
    assert links == [f"{REPOSITORY}/commit/{str(day) * 20}" for day in (FAILING_DAY, FAILING_DAY - 1)]


def test_a_case_that_fails_now_has_no_winner(page):
    show(page, "history")
    assert [row[2:4] for row in rows(page, "times") if "/444/" in row[0]] == [["none: it fails", ""]]
    page.find_element(By.PARTIAL_LINK_TEXT, "/444/").click()
    wait_until(lambda: "Present winner" in text(page), 10)
    costs, failures = page.execute_script("return drawn[0].data.datasets.map((set) => set.data.map((y) => y !== null))")
    assert (costs, failures) == ([True] * 11 + [False] * 3, [False] * 11 + [True] * 3)
    show(page, "space")
    assert (page.find_elements(By.CLASS_NAME, "winner"), "won then" in text(page)) == ([], True)
    show(page, "peak")
    assert ("/444/" in text(page), "900%, impossible" in text(page)) == (False, True)
    assert page.execute_script("return drawn[0].data.labels") == ["relu_cl"]


def test_runs_layers_and_checks_have_their_figures(page):
    show(page, "runs")
    assert rows(page, "runs")[0][3:7] == ["failed", "14.json", "6", "3"]
    show(page, "model")
    assert [row[3:] for row in rows(page, "layers")] == [
        ["25%", "1.0 µs", "5.0 µs", "5.00×"],
        ["75%", "3.0 µs", "", ""],
        ["", "", "", ""],
    ]
    assert "2.00×" in text(page)
    show(page, "coverage")
    for wanted in (
        "187",
        "120 of 124",
        "never ran: relu.cl:40-43",
        "✓ races",
        "○ guard pages (1 of 5): it has its own memory",
    ):
        assert wanted in text(page)


def test_it_opens_on_what_needs_attention(page):
    for wanted in (HOSTILE[:-1], "fuselab check", "Incomplete: ", "Slower", f"{STEP_DAY:02}" * 5):
        assert wanted in text(page)
    assert (page.title, page.find_elements(By.TAG_NAME, "img")) == ("fuselab report", [])


@pytest.mark.parametrize("width", [1280, 390])
def test_every_view_fits_and_is_reached_by_keyboard(page, width):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    for view in VIEWS:
        show(page, view)
        assert text(page)
        assert page.execute_script("return document.documentElement.scrollWidth") <= width
    page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_link_keeps_the_view_the_filter_and_the_theme(page):
    show(page, "errors")
    page.find_element(By.ID, "filter").send_keys("222")
    wait_until(lambda: "q=222" in page.current_url and "/111/" not in text(page), 10)
    page.find_element(By.ID, "theme").click()
    link, shown = page.current_url, text(page)
    page.get("about:blank")
    page.get(link)
    assert (text(page), "/222/" in shown) == (shown, True)
    assert page.execute_script("return document.documentElement.dataset.theme") == "dark"


def test_links_lead_from_a_step_to_its_tuning_space(page):
    page.find_element(By.PARTIAL_LINK_TEXT, "/111/").click()
    wait_until(lambda: page.find_elements(By.LINK_TEXT, "Its tuning space"), 10)
    assert page.execute_script("return drawn.map((chart) => chart.data.datasets[0].data.length)") == [14]
    page.find_element(By.LINK_TEXT, "Its tuning space").click()
    wait_until(lambda: len(page.find_elements(By.CLASS_NAME, "heat")) == 4, 10)
    assert "vec_size=4" in page.find_element(By.CLASS_NAME, "winner").get_attribute("title")
