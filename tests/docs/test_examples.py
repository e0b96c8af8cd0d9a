"""Every Python example in the README and the manual runs as it stands, with its own imports."""

import pytest
from markdown_it import MarkdownIt

from support.needs import ROOT

EXAMPLES = {
    f"{page.name}:{block.map[0] + 1}": block.content
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    for block in MarkdownIt().parse(page.read_text(encoding="utf-8"))
    if block.type == "fence" and block.info.strip() in ("python", "py")
}


@pytest.mark.parametrize("place", EXAMPLES)
def test_an_example_runs_by_itself(place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile(EXAMPLES[place], place, "exec", dont_inherit=True), {"__name__": "__main__"})


def test_the_examples_are_found():
    assert {place.partition(":")[0] for place in EXAMPLES} >= {"README.md", "python.md"}
