"""What `senod --help` shows."""

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from senod.cli import app
from senod.commands.help_page import HEADINGS


def helped(*words):
    return CliRunner().invoke(app, [*words, "--help"], env={"COLUMNS": "200"}).output


def test_every_command_stands_under_a_heading():
    page = helped()
    assert all(heading in page for heading in HEADINGS) and "─ Commands ─" not in page


@pytest.mark.parametrize(
    ("words", "flag"), [([], "--version"), (["analyze"], "--tables-only"), (["train", "aesthetics"], "--svm")]
)
def test_a_flag_is_shown_with_no_value(words, flag):
    assert flag in helped(*words) and "<bool>" not in helped(*words)


def commands_in(group, words=()):
    for name, command in getattr(group, "commands", {}).items():
        yield (*words, name)
        yield from commands_in(command, (*words, name))


def test_no_command_shows_a_flag_with_a_value():
    pages = {words: helped(*words) for words in commands_in(get_command(app))}
    assert ("user", "add") in pages and all("Usage:" in page for page in pages.values())
    assert [words for words, page in pages.items() if "<bool" in page.lower()] == []


def test_no_help_text_has_brackets_which_the_page_would_take_for_markup():
    def texts(command):
        yield from (command.help, *(getattr(parameter, "help", None) for parameter in command.params))
        for inner in getattr(command, "commands", {}).values():
            yield from texts(inner)

    written = [text for text in texts(get_command(app)) if text]
    assert len(written) > 100 and not [text for text in written if "[" in text]
