"""Lists the lines of the built-in kernels that the gate runs in none of their variants.

Each kernel is checked on each case of tests/every_variant.json that it takes, with its variants in turn.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from common import FUSELAB, ROOT, fuselab, print_table

CONFIG = ROOT / "tests/every_variant.json"


def chosen_ids(pattern: str) -> list[str]:
    """A variant for each case and kernel, and more until each value of each parameter has come up."""
    listed = subprocess.run([FUSELAB, "check", "--dry-run", CONFIG], capture_output=True, text=True, check=True).stdout
    seen: set[tuple[str, str]] = set()
    chosen = []
    groups = defaultdict(list)
    for id in re.findall(r"^\S+/\S+$", listed, re.MULTILINE):
        if re.search(pattern, id):
            groups[re.sub(r"/[^/]*=[^/]*$", "", id)].append(id)
    for group, ids in groups.items():
        kernel = group.rsplit("/", 1)[1]
        values = {id: {(kernel, value) for value in id[len(group) + 1 :].split(",")} for id in ids}
        while True:
            best = ids[[len(values[id] - seen) for id in ids].index(max(len(values[id] - seen) for id in ids))]
            chosen.append(best)
            seen |= values[best]
            if all(values[id] <= seen for id in ids):
                break
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", metavar="REGEX", default="", help="only variants whose id matches")
    parser.add_argument("-o", "--output", type=Path, help="keeps the results")
    arguments, options = parser.parse_known_args()
    marks: dict[tuple[Path, int], bool] = defaultdict(bool)
    with tempfile.TemporaryDirectory() as dump:
        ids = chosen_ids(arguments.only)
        wanted = f"^({'|'.join(map(re.escape, ids))})$"
        command = ["check", CONFIG, "--filter", wanted, "--dump", dump, *options]
        results = fuselab(*command, output=arguments.output, allowed=(0, 1, 3))["results"]
        for file in Path(dump).glob("*/lines.info"):
            for path, record in re.findall(r"SF:(.*)\n((?:DA:.*\n)*)", file.read_text()):
                for line, count in re.findall(r"DA:(\d+),(\d+)", record):
                    marks[Path(path).resolve(), int(line)] |= count != "0"

    for result in results:
        if result["status"] not in ("pass", "skipped"):
            print(f"FAILED {result['id']}: {json.dumps(result['fault'])}")
    for (path, line), has_run in sorted(marks.items()):
        if not has_run:
            print(f"{path.parent.name}/{path.name}:{line}: {path.read_text().splitlines()[line - 1].strip()}")
    print()
    outcomes = Counter(
        result["checked"]["arrays"].splitlines()[0] if result["status"] == "pass" else result["status"]
        for result in results
    )
    print_table(["Instrumented build", "Variants"], outcomes.most_common())
    print(f"{sum(marks.values())} of {len(marks)} lines ran.")


if __name__ == "__main__":
    main()
