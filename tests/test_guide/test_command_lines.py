"""Typer is the witness for the reader that spares plain command lines its start-up."""

import os
import random

import pytest
from typer.main import get_command

from guide._cli import app
from guide._cli.commands import COMMANDS, GROUPS, command_in
from guide._cli.parsing import parameters_of, read_plain
from guide._cli.typer_app import application_of
from guide._daemon.launch import Launch
from guide._settings import Flags

VALUES = ["spam", "a b", "", "0", "3", "007", "-1", "1.5", "٣", "-", "--", "x=y", __file__, "/"]


def typers_reader(command):
    reader = get_command(application_of([command]))
    for word in command.words:
        reader = reader.commands[word]
    return reader


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: "-".join(command.words))
def test_a_plain_line_means_what_typer_takes_it_to_mean(command):
    parameters, reader = list(parameters_of(command.load())), typers_reader(command)
    names = [name for each in reader.params for name in each.opts + each.secondary_opts]
    options = [name for name in names if name.startswith("-")] or ["--help"]
    chance = random.Random(0)
    for _ in range(500):
        line = []
        for _ in range(chance.randrange(5)):
            option, value = chance.choice(options), chance.choice(VALUES)
            line += chance.choice(
                [[value], [value], [option], [option, value], [f"{option}={value}"]]
            )
        if (ours := read_plain(parameters, line)) is not None:
            theirs = reader.make_context("guide", list(line)).params
            assert as_text(ours) == as_text(theirs), line


def as_text(values):
    """Typer makes its paths, lists and floats only as it calls the command."""

    def spell(value):
        if isinstance(value, list | tuple):
            return list(value) or None
        return value if isinstance(value, int | float | None) else str(value)

    return {name: spell(value) for name, value in values.items()}


def test_usual_lines_are_plain_and_others_are_left_to_typer():
    parameters = list(parameters_of(command_in(["classify"]).load()))

    values = read_plain(parameters, ["spam", "--top-k", "2", "hello", "--json", "--", "--help"])

    assert (values["texts"], values["top_k"], values["as_json"]) == (["hello", "--help"], 2, True)
    for line in ([], ["spam", "--help"], ["spam", "--top-k", "-1"], ["spam", "-f", "missing"]):
        assert read_plain(parameters, line) is None


@pytest.mark.parametrize("group", [[], *([name] for name in GROUPS)], ids=str)
def test_help_lists_every_command(group, capsys):
    assert app.run([*group, "--help"]) == 0

    listed = {line.strip("│ ").partition(" ")[0] for line in capsys.readouterr().out.splitlines()}
    within = (each.words for each in COMMANDS if each.words[: len(group)] == group)
    assert {words[len(group)] for words in within} <= listed


@pytest.mark.parametrize(
    "line",
    [
        ["clasify"],
        ["classify"],
        ["classify", "a", "b", "-c", "1"],
        ["check", "missing"],
        ["check", ""],
        ["train", __file__, "-o", "missing/spam.model"],
        ["train", __file__, "-o", os.devnull],
    ],
)
def test_wrong_usage_ends_with_2_and_no_result(line, capsys):
    assert app.run(line) == 2

    printed = capsys.readouterr()
    assert printed.err
    assert not printed.out


@pytest.mark.parametrize("words", [[], ["classify"], ["model"], ["model", "pack"]], ids=str)
def test_h_is_help(words, capsys):
    assert app.run([*words, "-h"]) == 0
    assert "Usage" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "has_hint"),
    [
        (["- hello"], True),
        (["-hello"], True),
        (["-- hello"], True),
        (["--jsno"], False),
        (["--top-k", "-10"], False),
        (["--jsno", "--", "- hello"], False),
    ],
)
def test_a_text_taken_for_an_option_gets_a_hint(words, has_hint, capsys):
    assert app.run(["classify", "language", *words]) == 2
    assert ("after `--`" in capsys.readouterr().err) is has_hint


def test_the_daemon_reads_the_line_that_its_predecessor_writes():
    switches = Flags(["A:x/1", "--B"], [], ["spam:/a b"])
    launch = Launch(switches, exit_when_idle=5, quiet=True, activated=True, inherit=[3, 4])

    command = launch.command()

    assert Launch.parse(command[command.index("guide._daemon") + 1 :]) == launch
    assert "--enable_features=A:x/1" in command  # As every earlier release spells it.
