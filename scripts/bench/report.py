"""Times building and opening a report of many runs, made by varying the times of one real run."""

import argparse
import json
import random
import subprocess
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from common import FUSELAB, Json, print_table
from selenium import webdriver
from selenium.webdriver.chrome.service import Service


def write_runs(model: Json, folder: Path, runs: int, count: int) -> None:
    timed = [result for result in model["results"] if "timing" in result]
    noise = random.Random(1)
    for number in range(runs):
        results = []
        for index in range(count):
            copy, position = divmod(index, len(timed))
            result = timed[position]
            factor = noise.gauss(1, 0.02) * (1.3 if copy == 0 and number > runs // 2 else 1)
            timing = result["timing"] | {"median": round(result["timing"]["median"] * factor)}
            timing["samples"] = [round(sample * factor) for sample in timing["samples"]]
            results.append(result | {key: f"{copy}/{result[key]}" for key in ("id", "case_id")} | {"timing": timing})
        about = {"started": f"{date(2026, 1, 1) + timedelta(number)}T00:00:00Z", "commit": noise.randbytes(20).hex()}
        (folder / f"{number}.json").write_text(json.dumps(model | {"run": model["run"] | about, "results": results}))


def seconds_to_open(page: Path) -> float:
    options = webdriver.ChromeOptions()
    for argument in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage"):
        options.add_argument(argument)
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as browser:
        start = time.monotonic()
        browser.get(page.as_uri())
        browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a results file of `fuselab run`")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--count", type=int, default=2000, help="of results in a run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_runs(json.loads(options.results.read_text()), folder, options.runs, options.count)
        read = sum(file.stat().st_size for file in folder.iterdir())
        page = folder / "report.html"
        start = time.monotonic()
        subprocess.run([FUSELAB, "report", folder, "-o", page], check=True)
        built = time.monotonic() - start
        row = [
            f"{read >> 20} MiB",
            f"{built:.1f} s",
            f"{page.stat().st_size >> 10} KiB",
            f"{seconds_to_open(page):.1f} s",
        ]
    print_table(["Read", "Built in", "Page", "Opens in"], [row])


if __name__ == "__main__":
    main()
