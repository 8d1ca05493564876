"""Runs the commands that the README and the guides show, and checks what the docs refer to."""

import re
import subprocess
from pathlib import Path

import pytest
from conftest import FUSELAB, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
WORKED_PAGES = ["README.md", "docs/guide-ci.md", "docs/guide-tuning.md", "docs/guide-regressions.md"]
SOURCE_FOLDERS = "harness|reference|kernels|configs|scripts|tests|packaging|cmake|docs|results/devices|\\.ci"

# A block of commands, and the block of their output if one follows at once.
EXAMPLE = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)
# These install packages and start this very test.
NOT_RUN = re.compile(r"^scripts/(setup\.sh && |test\.sh$)", re.MULTILINE)
# A command may fail only as its comment says.
FAILING = re.compile(r"^(.*?) +# exits with (\d+)$", re.MULTILINE)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose_of(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", WORKED_PAGES)
def test_the_commands_do_what_the_page_says(project, page):
    programs = project.folder / "build"
    programs.mkdir()
    (programs / "fuselab").symlink_to(Path(FUSELAB).resolve())
    (project.folder / "configs").symlink_to(ROOT / "configs")
    environment = project.environment | {"PATH": f"{programs}:{project.environment['PATH']}"}

    examples = EXAMPLE.findall((ROOT / page).read_text())
    assert examples
    for commands, shown in examples:
        script = FAILING.sub(r"status=0; \1 || status=$?; test $status = \2", NOT_RUN.sub("", commands))
        run = subprocess.run(
            ["bash", "-ec", script], cwd=project.folder, env=environment, capture_output=True, text=True
        )
        output = run.stdout + run.stderr
        assert run.returncode == 0, commands + output
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"^{pattern}$", run.stdout, re.MULTILINE), f"{commands}did not print {line}\n{output}"


@every_page
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


@every_page
def test_the_source_paths_exist(page):
    # The guides' folder `kernels` is the reader's own, and a part in capitals stands for any name.
    text = page.read_text()
    paths = re.findall(rf"(?<![\w./-])(?:{SOURCE_FOLDERS})/[\w./*-]*[\w*]", text)
    own = r"kernels/(config\.json|my_)"
    patterns = {re.sub(r"\b[A-Z]{2,}\b", "*", path) for path in paths if not re.match(own, path)}
    assert sorted(pattern for pattern in patterns if not any(ROOT.glob(pattern))) == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text()))
    assert {str(page.relative_to(ROOT)) for page in PAGES[1:]} - linked == set()


def test_the_walkthrough_names_real_code():
    files = [file for folder in ("harness", "reference") for file in (ROOT / folder).rglob("*.[ch]*")]
    words = {word for file in files for word in re.findall(r"\w+", file.read_text())}
    names = re.findall(r"`([\w:]+)`", prose_of(ROOT / "docs" / "walkthrough.md"))
    assert names
    assert [name for name in names if not words.issuperset(name.split("::"))] == []


def test_every_option_is_documented():
    option = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
    offered = set(option.findall(subprocess.check_output([FUSELAB, "--help-all"], text=True)))
    documented = {name for page in PAGES[2:] for name in option.findall(page.read_text())}
    assert offered
    assert offered - documented == set()
