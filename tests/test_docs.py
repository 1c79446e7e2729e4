"""Every evalcli command in a fenced block of the docs is run, beside a copy of sample_data/.

- A command must exit 0, unless it ends in a comment such as `# exits 1`.
- One that cannot run here (it needs a cluster, or the reader's own file) ends in `# example`.
- A block whose first line is a comment that holds only a file name is saved under that name.

A page's commands run in order, in one folder, so one may read what another wrote.
"""

import io
import re
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# (\w+\.\w+)\n")
COMMAND = re.compile(r"(?:^|[ /(])evalcli (?=classify|regress|metrics|--)")
PICTURE = re.compile(r"\.(html|png|svg)$")


class Command(NamedTuple):
    arguments: list[str]
    status: int
    stdin: str | None  # the sample file that is piped in


def commands_in(block):
    for line in block.replace("\\\n", " ").splitlines():
        start = COMMAND.search(line)
        if not start or re.search(r"# example\b", line):
            continue
        words = shlex.shlex(line[start.end() :], posix=True, punctuation_chars=True)
        words.whitespace_split = True
        arguments = []
        for word in words:
            if set(word) <= set(words.punctuation_chars):
                break
            arguments.append(word)
        status = re.search(r"# exits (\d+)", line)
        piped = re.search(r"(sample_data/\S+) *\| *evalcli|< *(sample_data/\S+)", line)
        yield Command(arguments, int(status[1]) if status else 0, piped and (piped[1] or piped[2]))


def needs_missing_extra(arguments):
    draws = any(map(PICTURE.search, arguments))
    return (draws and not find_spec("altair")) or (
        "--cluster" in arguments and not find_spec("distributed")
    )


def blocks_of(page):
    return BLOCK.findall(page.read_text("utf-8"))


def has_commands(page):
    return any(any(commands_in(block)) for _, block in blocks_of(page))


@pytest.mark.parametrize("page", [p for p in PAGES if has_commands(p)], ids=lambda page: page.name)
def test_the_commands_of_a_page(page, run, sample_data, tmp_path, monkeypatch):
    shutil.copytree(sample_data, tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    for _, block in blocks_of(page):
        if name := FILE_NAME.match(block):
            Path(name[1]).write_text(block, "utf-8")
    for language, block in blocks_of(page):
        for arguments, status, stdin in commands_in(block):
            if language == "python" or needs_missing_extra(arguments):
                continue
            piped = Path(stdin).read_bytes() if stdin else b""
            monkeypatch.setattr(
                sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(piped)))
            )
            outcome = run(*arguments)
            assert outcome.status == status, f"evalcli {shlex.join(arguments)}\n{outcome.err}"


def test_commands_are_found_in_their_usual_surroundings():
    block = """\
$ evalcli classify a.csv --require 'f1>=0.8' \\
    --json >> "$SUMMARY"  # exits 1
t=$(cat sample_data/a.csv | .venv/bin/evalcli regress -)
cat sample_data/a.csv | evalcli regress - | less
evalcli classify yours.csv  # example
pip install evalcli
"""
    first, second, third = commands_in(block)
    assert first == (["classify", "a.csv", "--require", "f1>=0.8", "--json"], 1, None)
    assert second.arguments == third.arguments == ["regress", "-"]
    assert third.stdin == "sample_data/a.csv"
