"""`senod status` for a person."""

from collections import Counter
from datetime import timedelta

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from senod.status import Report

_COLOURS = {"done": "green", "failed": "red", "partial": "yellow", "skipped": "dim"}


def print_status(status: Report, console: Console) -> None:
    totals, jobs = status["totals"], status["jobs"]
    running = status["daemon_running"]
    console.print(Text("Daemon: running" if running else "Daemon: not running", "green" if running else "red"))
    lines = [f"Jobs: {jobs['running']} running, {_queue(jobs)}"]
    lines += [
        f"To {queue['name']}{'' if queue['configured'] else ' (no longer in the settings)'}: {_queue(queue)}"
        for queue in status["destinations"]
    ] or ["No destination: results are only kept"]
    lines += [f"{name.capitalize()}: {_counts(totals[name])}" for name in ("images", "ignored") if totals[name]]
    for line in lines:
        console.print(_plain(line))

    cases = _table("Cases", status["cases"], totals["cases"], "Received", "State", "Images", "Results")
    for case in status["cases"]:
        images = Counter(" ".join(filter(None, (image["state"], _bracketed(image)))) for image in case["images"])
        unsent = f", {case['undelivered']} unsent" if case["undelivered"] else ""
        state = Text(case["state"], _COLOURS.get(case["state"], ""))
        cells = _short(case["received"]), state, _counts(images, "\n"), f"{case['results']}{unsent}"
        cases.add_row(case["id"], _plain(case["accession"]), *cells)
    console.print(cases if status["cases"] else "No cases yet")

    failures = _table("Failures", status["failures"], totals["failures"], "What", "Reason")
    for failure in status["failures"]:
        reason = f"{failure['reason']}: {failure['explanation']}"
        failures.add_row(failure["case_id"], _plain(failure["accession"]), _plain(failure["subject"]), reason)
    console.print(failures if status["failures"] else "No failures")


def _table(title: str, shown: list[Report], total: int, *headers: str) -> Table:
    count = f"latest {len(shown)} of {total}" if len(shown) < total else total
    columns = [Column("Case", no_wrap=True), *(Column(name, overflow="fold") for name in ("Accession", *headers))]
    return Table(*columns, title=f"\n{title} ({count})", title_justify="left", box=box.SIMPLE_HEAD, show_edge=False)


def _plain(value: str) -> Text:
    """A sender's text is neither markup nor a terminal's control sequence."""
    return Text("".join(character if character.isprintable() else "?" for character in value))


def _bracketed(image: Report) -> str:
    return f"({image['reason']})" if image["reason"] and image["reason"] != image["state"] else ""


def _short(moment: str) -> str:
    return moment[5:16].replace("T", " ")


def _counts(counts: dict[str, int], separator: str = ", ") -> str:
    return separator.join(f"{count} {name}" for name, count in counts.items())


def _queue(queue: Report) -> str:
    age = queue["oldest_waiting_s"]
    return f"{queue['waiting']} waiting" + ("" if age is None else f", the oldest for {timedelta(seconds=round(age))}")
