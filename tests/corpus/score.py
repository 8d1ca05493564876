#!/usr/bin/env python3
"""Checks the corpus of correct and faulty kernels with fuselab, and prints the score.

Each operator's folder has an index.json that lists correct kernels:

  name      unique in the folder
  like      an earlier kernel, whose manifest and case this one starts from
  manifest  the manifest, or what differs (null removes a key)
  case      the config's one case, or what differs
  flags     further options of `fuselab check`, where the faults need one by design
  faults    its faulty twins

A twin has the same case and flags, so it fails by its fault alone:

  name      in upper case, the macro that switches the fault on in the source
  kind      the family of faults that it belongs to
  manifest  what differs, if the fault lies there
  expect    the kind of a `fail`, or another status; a list where more than one is right
  message   text that the fault's message must contain
  only      the parameter values that fail; the other variants must pass
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

CORPUS = Path(__file__).resolve().parent
PASSED_ON = ("--jobs", "--cache-dir", "--seed", "--timeout")


@dataclass
class Entry:
    name: str
    folder: Path
    manifest: dict
    case: dict
    flags: tuple
    fault: dict = field(default_factory=dict)
    twin_of: str = ""

    def expected(self, result):
        """The outcomes that are right for one variant."""
        only = self.fault.get("only", {})
        if not self.fault or not only.items() <= result["parameters"].items():
            return ["pass"]
        expect = self.fault["expect"]
        return expect if isinstance(expect, list) else [expect]


def merged(base, changes):
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            del result[key]
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            result[key] = merged(base[key], value)
        else:
            result[key] = value
    return result


def read_index(path):
    folder = path.parent
    kernels = {}
    for kernel in json.loads(path.read_text()):
        base = kernels[kernel["like"]] if "like" in kernel else {"manifest": {}, "case": {}}
        manifest = merged(base["manifest"], kernel.get("manifest", {}))
        case = merged(base["case"], kernel.get("case", {}))
        kernels[kernel["name"]] = {"manifest": manifest, "case": case}
        name = f"{folder.name}.{kernel['name']}"
        flags = tuple(kernel.get("flags", []))
        yield Entry(name, folder, manifest, case, flags)
        for fault in kernel.get("faults", []):
            switched = merged(manifest, {"defines": {fault["name"].upper(): 1}})
            twin = merged(switched, fault.get("manifest", {}))
            yield Entry(f"{name}.{fault['name']}", folder, twin, case, flags, fault, name)


def write_config(entry, work):
    op = entry.folder.name
    manifest = entry.manifest | {
        "name": entry.name,
        "op": op,
        "source": str(entry.folder / entry.manifest["source"]),
        "includes": [str(CORPUS / "include")],
    }
    manifest_path = work / f"{entry.name}.manifest.json"
    manifest_path.write_text(json.dumps(manifest, indent=2))
    config = {"name": entry.name, "kernels": [manifest_path.name], "cases": [{"op": op} | entry.case]}
    config_path = work / f"{entry.name}.json"
    config_path.write_text(json.dumps(config, indent=2))
    return config_path


def check(entries, command, work):
    """Runs fuselab once for each set of flags. Returns the results by kernel, and the runs' problems."""
    configs = defaultdict(list)
    for entry in entries:
        configs[entry.flags].append(write_config(entry, work))
    results = defaultdict(list)
    problems = []
    for flags, paths in configs.items():
        output = work / f"results{''.join(flags)}.json"
        output.unlink(missing_ok=True)
        finished = subprocess.run([*command, *flags, "-o", output, *paths], capture_output=True, text=True, check=False)
        output.with_suffix(".log").write_text(finished.stdout + finished.stderr)
        if not output.exists():
            sys.exit(f"fuselab exited with {finished.returncode} and left no results:\n{finished.stderr}")
        document = json.loads(output.read_text())
        problems += document["run"].get("problems", [])
        for result in document["results"]:
            results[result["kernel"]].append(result)
    return results, problems


def discrepancy(entry, results):
    """How the results differ from what the entry expects, or None."""
    if not results:
        return "no variant was checked"
    for result in results:
        fault = result.get("fault", {})
        outcome = fault["kind"] if result["status"] == "fail" else result["status"]
        expected = entry.expected(result)
        message = fault.get("message", "")
        if outcome not in expected:
            return f"expected {' or '.join(expected)}, got {outcome} for {result['id']}\n    {message}".rstrip()
        if outcome != "pass" and entry.fault.get("message", "") not in message:
            return f"expected a message with '{entry.fault['message']}', got\n    {message}"
    if entry.fault and all(result["status"] == "pass" for result in results):
        return f"no variant has {entry.fault['only']}"
    return None


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fuselab", help="the program to score")
    parser.add_argument("--only", metavar="PATTERN", default="", help="a regex on OPERATOR.KERNEL[.FAULT]")
    parser.add_argument("--keep", metavar="DIR", type=Path, help="leave configs, results and logs here")
    parser.add_argument("--macros", action="store_true", help="only list how the correct kernels are built")
    for option in PASSED_ON:
        parser.add_argument(option, dest=option, metavar="VALUE", help="passed on to fuselab")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    corpus = [entry for index in sorted(CORPUS.glob("*/index.json")) for entry in read_index(index)]
    if len({entry.name for entry in corpus}) != len(corpus):
        sys.exit("two entries of the corpus have the same name")
    entries = [entry for entry in corpus if re.search(arguments.only, entry.name)]
    if not entries:
        sys.exit(f"no entry matches '{arguments.only}'")
    command = [arguments.fuselab, "check"]
    for option in PASSED_ON:
        if value := getattr(arguments, option):
            command += [option, value]

    with tempfile.TemporaryDirectory(prefix="fuselab-corpus-") as temporary:
        work = arguments.keep or Path(temporary)
        work.mkdir(parents=True, exist_ok=True)
        if arguments.macros:
            configs = [write_config(entry, work) for entry in entries if not entry.fault]
            return subprocess.run([*command, "--dry-run", "--macros", *configs], check=False).returncode
        for entry in [entry for entry in entries if "--sanitize" in entry.flags and not shutil.which("oclgrind")]:
            print(f"NOT TRIED {entry.name}: Oclgrind is not installed")
            entries.remove(entry)
        has_armv7 = Path(shutil.which(arguments.fuselab) or "").resolve().with_name("fuselab-worker-armv7").exists()
        for entry in [entry for entry in entries if "neon:cortex-a7" in entry.flags and not has_armv7]:
            print(f"NOT TRIED {entry.name}: fuselab was built without Armv7")
            entries.remove(entry)
        results, problems = check(entries, command, work)

    # A fault that shows only past 2 GiB cannot be tried on a small machine.
    for entry in [entry for entry in entries if entry.fault.get("kind") == "Index"]:
        outcomes = [result.get("checked", {}).get("over_2_gib", "") for result in results[entry.name]]
        if any("not enough memory" in outcome for outcome in outcomes):
            print(f"NOT TRIED {entry.name}: there is not enough memory")
            entries.remove(entry)

    missed = 0
    alarms = set()
    for entry in entries:
        text = discrepancy(entry, results[entry.name])
        if entry.twin_of in alarms:
            text = "its failure proves nothing while the correct kernel does not pass"
        if text and entry.fault:
            missed += 1
            print(f"MISSED {entry.name} ({entry.fault['kind']}): {text}")
        elif text:
            alarms.add(entry.name)
            print(f"FALSE ALARM {entry.name}: {text}")
    for problem in problems:
        print(f"PROBLEM {problem}")
    faulty = sum(1 for entry in entries if entry.fault)
    print(
        f"{faulty - missed} of {faulty} faults caught, "
        f"{len(alarms)} false alarms in {len(entries) - faulty} correct kernels"
    )
    return 1 if missed or alarms or problems else 0


if __name__ == "__main__":
    sys.exit(main())
