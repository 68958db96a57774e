"""The manual says nothing about commands, settings or files that the product would refuse."""

import os
import re
import shlex
from pathlib import Path

import pytest
import typer

from rebut_cli.commands import COMMANDS
from rebut_cli.main import application

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
REBUT = typer.main.get_command(application(COMMANDS))

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def shell_lines(page):
    blocks = (body for language, body in FENCE.findall(page.read_text()) if language in ("sh", ""))
    return [line.strip() for body in blocks for line in body.replace("\\\n", " ").splitlines()]


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_command_in_a_code_block_parses(page):
    for line in shell_lines(page):
        if match := re.match(r"(?:\w+=\S+ )*rebut (.*?)(?: [>|&].*)?$", line):
            name, *words = shlex.split(match[1], comments=True)
            command = REBUT.commands[name]
            _, extra, _ = command.make_parser(command.context_class(command)).parse_args(words)
            assert extra == [], line


@each_page
def test_every_command_and_flag_in_the_text_exists(page):
    for name, words in re.findall(r"`rebut ([a-z]+)([^`]*)`", prose(page)):
        flags = {flag for parameter in REBUT.commands[name].params for flag in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", words)) <= flags | {"--help"}, f"rebut {name}{words}"


@each_page
def test_every_make_target_exists(page):
    named = re.findall(r"(?:^|`)make ([a-z-]+)", page.read_text(), re.MULTILINE)
    makefile = (ROOT / "Makefile").read_text()
    suites = re.search(r"^SUITES := (.*)", makefile, re.MULTILINE)[1].split()
    assert set(named) <= {*re.findall(r"^([a-z-]+):", makefile, re.MULTILINE), *(f"test-{suite}" for suite in suites)}


@each_page
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\((docs/[\w-]+\.md)", PAGES[0].read_text()))

    assert linked == {os.path.relpath(page, ROOT) for page in PAGES[1:]}


def test_the_map_of_the_code_matches_the_tree():
    [(_, drawing)] = FENCE.findall((ROOT / "docs/contributing.md").read_text())
    parents, named = [], set()
    for indent, name in re.findall(r"^( *)(\S+)", drawing, re.MULTILINE):
        parents[len(indent) // 2 :] = [name]
        named.add(ROOT.joinpath(*parents))

    assert [path for path in named if not path.exists()] == []
    assert {package.parent for package in ROOT.glob("*/rebut_*/__init__.py")} <= named
