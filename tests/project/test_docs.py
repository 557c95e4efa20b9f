"""The manual names only commands, options and pages that exist, and its first example runs."""

import re
import shlex

import click
import pytest

from relevo.cli.main import main
from tests.client.support import ended, process
from tests.support.examples import ROOT, save_examples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
CONTEXT = click.Context(main, **main.context_settings)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def options_of(command):
    return {name for each in command.get_params(CONTEXT) for name in each.opts + each.secondary_opts}


def all_options(command):
    names = command.list_commands(CONTEXT) if isinstance(command, click.Group) else []
    return options_of(command).union(*(all_options(command.get_command(CONTEXT, name)) for name in names))


def unknown_words(line):
    """Of the words that follow `relevo`."""
    command, unknown = main, []
    for word in shlex.split(re.sub(r"[][)]|\.\.\.", "", line), comments=True):
        if word in ("|", ">", "&&"):
            break
        if word.startswith("--"):
            unknown += {word.partition("=")[0]} - options_of(command)
        elif isinstance(command, click.Group) and not (command := command.get_command(CONTEXT, word)):
            return [*unknown, word]
    return unknown


def command_lines(text):
    code = [line for block in FENCED.findall(text) for line in block.replace("\\\n", "").splitlines()]
    for line in code + re.findall(r"`([^`]+)`", FENCED.sub("", text)):
        if found := re.search(r"(?:^\s*(?:\w+=\S+ )*|\$\(|exec relevo |bin/)relevo (.+)", line):
            yield found[1]
    # A table's column headed "Command: `relevo queues`" lists that command's own.
    for before, group, rows in re.findall(r"^(.*)Command: `relevo (\w+)`.*\n((?:\|.*\n)+)", text, re.MULTILINE):
        for row in rows.splitlines():
            spans = re.findall(r"`([^`]+)`", row.split("|")[before.count("|")])
            yield from (f"{group} {span}" for span in spans if not span.startswith(("--", "relevo ")))


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_a_wrong_command_or_option_is_noticed():
    text = "`relevo queues lst`\n```sh\nT=$(relevo robots create r --colour red)\nrelevo queues list --json\n```\n"
    text += "| To | Command: `relevo folders` |\n|---|---|\n| Go | `go PATH` |\n"
    assert [unknown_words(line) for line in command_lines(text)] == [["--colour"], [], ["lst"], [], ["go"]]


@each_page
def test_commands_and_their_options_exist(page):
    assert {line: words for line in command_lines(page.read_text()) if (words := unknown_words(line))} == {}


def test_options_that_are_named_alone_exist():
    other_programs = [ROOT / "service/client/relevo_client/command.py", *(ROOT / "bench").rglob("*.py")]
    known = all_options(main) | {"--profile"}  # Docker's.
    known.update(*(re.findall(r'"(--[a-z-]+)', path.read_text()) for path in other_programs))
    for page in PAGES:
        assert set(re.findall(r"`(--[a-z-]+)[ `]", page.read_text())) - known == set(), page.name


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", page.read_text())):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


async def test_the_first_queue(service, admin, tmp_path):
    save_examples("README.md", tmp_path)
    async with process(service, "sh", "-e", "first-queue.sh", cwd=tmp_path) as shell:
        printed, _ = await ended(shell)
    posted, refused = await admin.items("invoices", order="oldest")
    assert (posted["output"], refused["error"]["kind"]) == ({"posted": "F-1"}, "business")
    assert re.search(r"successful.*F-1", printed)
