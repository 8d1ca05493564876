"""Counts, by their names, the kernels of a library that a manifest can describe.

The names are the lines of build/examples/LIBRARY/names.txt, which the library's fetch.sh writes. Each row of
examples/LIBRARY/coverage.tsv has a regular expression, a group and a note. The first row that is found in a name counts.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent
GROUPS = {
    "shipped": "A built-in or shipped operator describes it",
    "file": "It needs an operator file of the user's",
    "left": "It cannot be described",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=sorted(table.parent.name for table in EXAMPLES.glob("*/coverage.tsv")))
    parser.add_argument("--names", action="store_true", help="list the kernels of each row")
    options = parser.parse_args()
    folder, work = EXAMPLES / options.library, EXAMPLES.parent / "build/examples" / options.library
    work.mkdir(parents=True, exist_ok=True)
    subprocess.run([folder / "fetch.sh", work], cwd=EXAMPLES.parent, check=True)
    names = sorted(set((work / "names.txt").read_text().split()))

    rows, unmatched = [], names
    for line in (folder / "coverage.tsv").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        pattern, group, note = line.split("\t")
        matched = [name for name in unmatched if re.search(pattern, name)]
        if group not in GROUPS or not matched:
            sys.exit(f"This row has an unknown group, or counts no kernel: {line}")
        unmatched = sorted(set(unmatched) - set(matched))
        rows.append((group, note, matched))
    if unmatched:
        sys.exit(f"No row counts these kernels: {' '.join(unmatched)}")

    for wanted, title in GROUPS.items():
        by_note: dict[str, list[str]] = {}
        for group, note, matched in rows:
            if group == wanted:
                by_note.setdefault(note, []).extend(matched)
        count = sum(map(len, by_note.values()))
        print(f"{title}: {count} of {len(names)} ({count / len(names):.0%})")
        for note, matched in sorted(by_note.items(), key=lambda item: -len(item[1])):
            print(f"{len(matched):6}  {note}", *(matched if options.names else []), sep="\n          ")


if __name__ == "__main__":
    main()
