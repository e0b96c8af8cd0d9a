"""What `senod status` prints for a person to read."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from senod.commands.common import printable
from senod.operations.status import Report
from senod.reasons import Hold
from senod_workers.contract import WorklistState

_COLOURS = {"done": "green", "failed": "red", "partial": "yellow", "conflict": "yellow", "skipped": "dim"}
_HOW_TO_DELETE = "Delete each where the PACS still shows it, then run `senod deleted CASE`:"
_NOTES = {"delivered": "rejection note delivered", "waiting": "rejection note waiting"}


def print_status(status: Report, console: Console) -> None:
    """Print the alerts, queues, latest cases and failures, and what a person must delete."""
    _print_daemon(status, console)
    _print_latest_cases(status, console)
    _print_failures(status, console)
    _print_left_to_remove(status, console)


def print_cases(found: Report, console: Console) -> None:
    """Print all that happened to each case."""
    if not found["cases"]:
        console.print("No case has that ID or accession number. An image that was refused leaves no case: see the log.")
    for case in found["cases"]:
        console.print(
            Text.assemble(f"Case {case['id']}: ", (case["state"], _COLOURS.get(case["state"], "")), _why(case))
        )
        for line in _case_lines(case):
            console.print(_plain(f"  {line}"), soft_wrap=True)


def _print_daemon(status: Report, console: Console) -> None:
    totals, jobs = status["totals"], status["jobs"]
    running = status["daemon_running"]
    console.print(Text("Daemon: running" if running else "Daemon: not running", "green" if running else "red"))
    for alert in status["alerts"]:
        console.print(Text(f"Alert: {alert['reason']}: {alert['explanation']}{_cases_to_see(alert)}", "red"))
    bulk = f" ({jobs['bulk_waiting']} in bulk)" if jobs["bulk_waiting"] else ""
    lines = [f"Jobs: {jobs['running']} running, {_queue(jobs)}{bulk}"]
    lines += [f"To {each['name']}{_destination_remark(each)}: {_queue(each)}" for each in status["destinations"]]
    if not status["destinations"]:
        lines.append("No destination: results are only kept")
    lines += map(_fetch, status["fetches"])
    lines += [f"{name.capitalize()}: {_counts(totals[name])}" for name in ("images", "ignored", "held") if totals[name]]
    for line in lines:
        console.print(_plain(line))


def _print_latest_cases(status: Report, console: Console) -> None:
    cases = _table(
        "Cases", status["cases"], status["totals"]["cases"], "Received", "State", "Images", "Exam", "Results"
    )
    for case in status["cases"]:
        images = Counter(" ".join(filter(None, (image["state"], _bracketed(image)))) for image in case["images"])
        unsent = f", {case['undelivered']} unsent" if case["undelivered"] else ""
        state = Text(case["state"], _COLOURS.get(case["state"], ""))
        cells = (
            _short_time(case["received"]),
            state,
            _counts(images, "\n"),
            _exam(case, "\n"),
            f"{case['results']}{unsent}",
        )
        cases.add_row(case["id"], _plain(case["accession"]), *cells)
    console.print(cases if status["cases"] else "No cases yet")


def _print_failures(status: Report, console: Console) -> None:
    failures = _table("Failures", status["failures"], status["totals"]["failures"], "What", "Reason")
    for failure in status["failures"]:
        reason = _plain(f"{failure['reason']}: {failure['explanation']}{_details(failure)}")
        failures.add_row(failure["case_id"], _plain(failure["accession"]), _plain(failure["subject"]), reason)
    console.print(failures if status["failures"] else "No failures")


def _print_left_to_remove(status: Report, console: Console) -> None:
    if status["to_delete"]:
        count = _latest_of(status["to_delete"], status["totals"]["to_delete"])
        console.print(Text(f"\nWrong results ({count}). {_HOW_TO_DELETE}", "yellow"))
    for result in status["to_delete"]:
        console.print(_plain(f"  {result['case_id']}  {_wrong_result(result)}"), soft_wrap=True)
    for erasure in status["erasures"]:
        console.print(f"Case {erasure['case_id']}: {_erasure(erasure['remains'])}", soft_wrap=True)


def _cases_to_see(alert: Report) -> str:
    named = ", ".join(alert["case_ids"]) + " and others" * alert["has_more_cases"]
    return f". See case{'s' * (len(alert['case_ids']) > 1)} {named}" if named else ""


def _case_lines(case: Report) -> Iterator[str]:
    yield f"Accession {case['accession'] or '(none)'}, from {case['sender']} at {_full_time(case['received'])}"
    if case["exam"]:
        yield f"Exam: {_exam(case, ', ')}"
    for image in case["images"]:
        findings = ", ".join(f"{name} {value}" for name, value in (image["findings"] or {}).items())
        outcome = f"{image['state']}{_why(image)}" + (f": {findings}" if findings else "")
        yield f"Image {image['view'] or '-':5}  {_full_time(image['received'])}  {outcome}"
    for other in case["shares_images_with"]:
        yield f"Case {other} has had one of these images, under another patient or study"
    yield from _corrections_and_conflicts(case)
    for result in case["deliveries"]:
        yield f"Revision {result['revision']} {result['kind']} {result['sop_instance_uid']}: {_delivery(result)}"
    yield from _left_to_remove(case)
    for action in case["actions"]:
        subject = f" ({action['subject']})" if action["subject"] else ""
        yield f"{action['account'] or 'Operator'}: {action['action']}{subject} at {_full_time(action['time'])}"
    if case["hold"]:
        yield f"Kept, since {Hold(case['hold']).sentence}"
    elif case["expires"]:
        yield f"Pixels kept until {_full_time(case['expires'])}"
    if case["is_signed"]:
        yield "The signed photograph and its reports are kept for good"
    elif case["expired"]:
        yield "No pixels are kept"


def _exam(case: Report, separator: str) -> str:
    """Return the state and score of a case's mammograms, such as `marked, strong 0.96`, or nothing."""
    if (exam := case["exam"]) is None:
        return ""
    state = WorklistState(exam["state"])
    if exam["score"] is None:
        return state.words
    kind = "strong" if exam["has_strong_mark"] else "faint" if state is WorklistState.MARKED else "score"
    return f"{state.words}{separator}{kind} {exam['score']:.2f}"


def _corrections_and_conflicts(case: Report) -> Iterator[str]:
    for change in case["corrections"]:
        yield f"Corrected at {_full_time(change['time'])} in {', '.join(change['views'])}: {_change(change)}"
    if case["has_earlier_header_again"]:
        yield "The header from before a correction has come again. If it is the right one: senod resolve --keep old"
    for conflict in case["conflicts"][:1]:
        yield f"Conflict on {conflict['view']}: {conflict['explanation']}"
    for place, candidate in enumerate(case["candidates"]):
        age = "old" if place == 0 else "new" if candidate is case["candidates"][-1] else "between"
        yield f"  {candidate['patient']} ({age}; case {candidate['case_id']}). If kept: {candidate['outcome']}"
        yield from (f"    {_change(change)}" for change in candidate["differences"])
    if case["conflicts"]:
        yield f"Nothing is sent until: senod resolve {case['id']} --keep PATIENT_ID|old|new"


def _left_to_remove(case: Report) -> Iterator[str]:
    if case["to_delete"]:
        yield f"Wrong results. {_HOW_TO_DELETE}"
        yield from (f"  {_wrong_result(result)}" for result in case["to_delete"])
    if case["erasure"] is not None:
        yield _erasure(case["erasure"])


def _change(change: Report) -> str:
    return f"{_field(change['field'])}: old {change['old'] or '(none)'}, new {change['new'] or '(none)'}"


def _field(name: str) -> str:
    return name.replace("_id", " ID").replace("_", " ")


def _details(failure: Report) -> str:
    differs = f". Differs in {', '.join(map(_field, failure['differs']))}" if failure["differs"] else ""
    return differs + _comment(failure)


def _comment(item: Report) -> str:
    return f'. It said: "{item["comment"]}"' if item["comment"] else ""


def _wrong_result(result: Report) -> str:
    note = "not found there when asked" if result["is_missing"] else _NOTES.get(result["note"], "no rejection note")
    return (
        f"{result['destination']}  {result['kind']}  {result['sop_instance_uid']}  ({result['wrong_because']}; {note})"
    )


def _erasure(remains: list[Report]) -> str:
    return "The erasure is not finished. What remains: " + ("; ".join(r["explanation"] for r in remains) or "its files")


def _delivery(result: Report) -> str:
    wrong = f"; taken back ({result['wrong_because']})" if result["wrong_because"] else ""
    if result["destination"] is None:
        return f"no destination takes it{wrong}"
    times = " and again at ".join(_full_time(each["time"]) for each in result["acknowledgements"])
    delivered = f"delivered to {result['destination']} at {times}"
    if result["state"] == "delivered":
        return f"{delivered}{_why(result)}{wrong}"
    attempts = f"{result['attempts']} attempt{'' if result['attempts'] == 1 else 's'}"
    now = f"{result['state']} for {result['destination']} after {attempts}{_why(result)}{_comment(result)}{wrong}"
    return f"{delivered}; now {now}" if times else now


def _why(item: Report) -> str:
    return f" ({item['reason']}: {item['explanation']})" if item["reason"] else ""


def _fetch(fetch: Report) -> str:
    studies = _counts({state: count for state, count in fetch["studies"].items() if count})
    return f"Fetch from {fetch['archive']}: {fetch['state']}; studies: {studies or 'none yet'}{_why(fetch)}"


def _destination_remark(queue: Report) -> str:
    return " (no longer in the settings)" if not queue["configured"] else " (paused)" if queue["paused"] else ""


def _full_time(moment: str) -> str:
    return moment[:19].replace("T", " ")


def _table(title: str, shown: list[Report], total: int, *headers: str) -> Table:
    count = _latest_of(shown, total)
    columns = [Column("Case", no_wrap=True), *(Column(name, overflow="fold") for name in ("Accession", *headers))]
    return Table(*columns, title=f"\n{title} ({count})", title_justify="left", box=box.SIMPLE_HEAD, show_edge=False)


def _latest_of(shown: list[Report], total: int) -> str:
    return f"latest {len(shown)} of {total}" if len(shown) < total else str(total)


def _plain(value: str) -> Text:
    """Return the value as printable text. A sender's text is neither markup nor a terminal's control sequence."""
    return Text(printable(value))


def _bracketed(image: Report) -> str:
    return f"({image['reason']})" if image["reason"] and image["reason"] != image["state"] else ""


def _short_time(moment: str) -> str:
    return moment[5:16].replace("T", " ")


def _counts(counts: dict[str, int], separator: str = ", ") -> str:
    return separator.join(f"{count} {name}" for name, count in counts.items())


def _queue(queue: Report) -> str:
    age = queue["oldest_waiting_s"]
    return f"{queue['waiting']} waiting" + ("" if age is None else f", the oldest for {timedelta(seconds=round(age))}")
