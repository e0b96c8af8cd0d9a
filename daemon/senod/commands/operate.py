"""The commands with which an operator looks at the daemon and its cases, and mends them."""

import json
import sys
import time
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from senod.commands.common import Config, command, day_of, day_option, printable
from senod.errors import SetupError

if TYPE_CHECKING:
    from senod.operations.orders import Action
    from senod.operations.status import Report
    from senod.settings.loading import Settings

app = typer.Typer()

_CASE = "A case ID or an accession number. `-` reads it from standard input, which keeps it out of histories."

Case = Annotated[str, typer.Argument(metavar="CASE", help=_CASE)]
Cases = Annotated[list[str] | None, typer.Argument(metavar="[CASE...]", help=_CASE)]
Name = Annotated[str, typer.Argument(metavar="DESTINATION", help="Its name in the settings.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]


@app.command()
def status(
    case: Annotated[str | None, typer.Argument(metavar="[CASE]", help=_CASE)] = None,
    accession: Annotated[str | None, typer.Option(help="The same as CASE.")] = None,
    config: Config = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many cases and failures to list.")] = 20,
) -> None:
    """Show alerts, queues, cases and failures; or all that happened to one case."""
    from rich.console import Console

    from senod.commands.status import print_cases, print_status
    from senod.operations.status import read_cases, read_status

    asked = accession if case is None else case
    with command(config) as settings:
        if asked is None:
            report = read_status(settings, time.time(), limit=limit)
        else:
            report = read_cases(settings, _typed_or_piped(asked))
    if as_json:
        typer.echo(json.dumps(report, indent=2))
    else:
        console = Console(highlight=False)
        show = print_status if asked is None else print_cases
        show(report, console if console.is_terminal else Console(highlight=False, width=160))
    raise typer.Exit(0 if asked is None or report["cases"] else 1)


@app.command()
def check(config: Config = None) -> None:
    """Check the settings, and try the disk, the broker, the daemon and each destination. Exits with 1 on a fault."""
    from senod.operations.check import run_checks

    with command(config) as settings:
        is_sound = run_checks(settings, typer.echo)
    raise typer.Exit(0 if is_sound else 1)


@app.command()
def retry(
    cases: Cases = None,
    every: Annotated[bool, typer.Option("--all", help="Every case that has failed or is undelivered.")] = False,
    config: Config = None,
) -> None:
    """Analyse failed images again, and try waiting deliveries now. Also lifts a withdrawal."""
    with command(config) as settings:
        chosen = _chosen_cases(settings, cases, every, ("failed", "undelivered"))
        withdrawn = [case for case in chosen if _is_withdrawn(settings, case)]
        if every:  # only naming a case lifts its withdrawal
            chosen = [case for case in chosen if case not in withdrawn]
        _give_orders(settings, "retry", chosen, lifted=withdrawn)


@app.command()
def reanalyze(
    cases: Cases = None,
    first: Annotated[datetime | None, day_option("--from", "In place of cases: the first study date.")] = None,
    last: Annotated[datetime | None, day_option("--to", "The last study date.")] = None,
    config: Config = None,
) -> None:
    """Analyse cases again under the daemon's present model and settings, and replace their results."""
    with command(config) as settings:
        if bool(cases) == bool(first or last):
            raise SetupError("give either cases, or --from and --to")
        chosen = [_one_case(settings, case) for case in cases] if cases else _kept_exams(settings, first, last)
        _give_orders(settings, "reanalyze", chosen)


@app.command()
def resend(
    cases: Cases = None,
    to: Annotated[str | None, typer.Option(metavar="DESTINATION", help="Only here, whoever sent the study.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every case whose results have gone nowhere.")] = False,
    config: Config = None,
) -> None:
    """Send a case's results again, unchanged."""
    with command(config) as settings:
        _give_orders(settings, "resend", _chosen_cases(settings, cases, every, ("unsent",)), to)


@app.command()
def resolve(
    case: Case,
    keep: Annotated[
        str,
        typer.Option(
            metavar="PATIENT",
            help="Her Patient ID, name or case ID. Or `old` for who came first, and `new` for who came last.",
        ),
    ],
    yes: Yes = False,
    config: Config = None,
) -> None:
    """Settle a conflict: one image under two patients, other pixels under a known UID, or two people in one study."""
    from senod.operations.status import read_to_confirm

    with command(config) as settings:
        found, seen = read_to_confirm(settings, _one_case(settings, case), "keep")
        keep = _typed_or_piped(keep)
        kept = _patient_to_keep(found["candidates"], keep)
        if kept and not yes and sys.stdin.isatty():
            typer.confirm(printable(f"{kept['outcome']} Keep {kept['patient']}?"), abort=True)
        action: Action = "keep_old" if keep == "old" else "keep_new" if keep == "new" else "keep"
        _give_orders(settings, action, [found["id"]], choice=kept["number"] if kept else None, seen=seen)


@app.command()
def dismiss(
    cases: Cases = None,
    every: Annotated[
        bool, typer.Option("--all", help="Every case that waits for an operator, and overdue reviews.")
    ] = False,
    yes: Yes = False,
    config: Config = None,
) -> None:
    """Give up on what has failed, is undelivered or awaits review, so that the case stops alerting and can expire."""
    from senod.ledger.studies.retention import NEEDS_A_PERSON
    from senod_workers.words import counted

    with command(config) as settings:
        chosen = _chosen_cases(settings, cases, every, NEEDS_A_PERSON)
        if every and chosen and not yes:
            typer.confirm(f"Stop the deliveries of {counted(len(chosen), 'case')}, and let them expire?", abort=True)
        _give_orders(settings, "dismiss", chosen)


@app.command()
def withdraw(
    case: Case,
    for_good: Annotated[
        bool, typer.Option("--for-good", help="Refuse the study from now on even under a corrected header.")
    ] = False,
    yes: Yes = False,
    config: Config = None,
) -> None:
    """Stop a case's deliveries, take back what was sent, and erase its data. A correction needs no withdrawal."""
    from senod.operations.status import read_to_confirm

    with command(config) as settings:
        action: Action = "withdraw_for_good" if for_good else "withdraw"
        found, seen = read_to_confirm(settings, _one_case(settings, case), action)
        if not yes:
            others = "".join(f", and of case {other}, which has had them too" for other in found["shares_images_with"])
            typer.confirm(
                f"Erase the images and results of case {found['id']}{others}? This cannot be undone.", abort=True
            )
        _give_orders(settings, action, [found["id"]], seen=seen)


@app.command()
def deleted(
    cases: Cases = None,
    every: Annotated[bool, typer.Option("--all", help="Every case with a result on that list.")] = False,
    config: Config = None,
) -> None:
    """Say that a case's wrong results are gone from the PACS, so that status stops listing them."""
    from senod.operations.status import cases_to_delete

    with command(config) as settings:
        chosen = cases_to_delete(settings) if every and not cases else _chosen_cases(settings, cases, every, ())
        _give_orders(settings, "tick_off", chosen)


@app.command()
def reroute(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The name that the settings no longer have.")],
    destination: Name,
    config: Config = None,
) -> None:
    """Give the results that wait for a removed or renamed destination to one that the settings have."""
    with command(config) as settings:
        _give_orders(settings, "reroute", [None], destination, earlier_name=old)


@app.command()
def pause(destination: Name, config: Config = None) -> None:
    """Hold a destination's results, as while its PACS is serviced."""
    with command(config) as settings:
        _give_orders(settings, "pause", [None], destination)


@app.command()
def resume(destination: Name, config: Config = None) -> None:
    """Send to a paused destination again, starting with all that waits."""
    with command(config) as settings:
        _give_orders(settings, "resume", [None], destination)


@app.command()
def backup(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Empty, new, or an earlier backup to update.")],
    config: Config = None,
) -> None:
    """Copy the data directory, also while the daemon runs. The copy is itself a data directory."""
    from senod.storage.backup import back_up

    with command(config) as settings:
        typer.echo(back_up(settings.data_dir, folder.absolute()))


def _typed_or_piped(asked: str) -> str:
    return (sys.stdin.readline() if asked == "-" else asked).strip()


def _one_case(settings: "Settings", asked: str) -> str:
    """Return the one case with this ID or accession number. No error repeats it, since that may reach a log."""
    from senod.operations.status import read_cases

    found = [case["id"] for case in read_cases(settings, _typed_or_piped(asked))["cases"]]
    if len(found) != 1:
        several = f"several cases have that accession number, so give one of {', '.join(found)}"
        raise SetupError(several if found else "no case has that ID or accession number")
    return str(found[0])


def _patient_to_keep(candidates: Sequence["Report"], keep: str) -> "Report | None":
    """Return the patient of a conflict whom `--keep` names, or None if there is no conflict."""
    if not candidates:
        return None
    if keep in ("old", "new"):
        return candidates[0 if keep == "old" else -1]
    names = ("patient_id", "patient_name", "case_id")
    found = [each for each in candidates if keep.casefold() in (each[name].casefold() for name in names)]
    if len(found) != 1:
        count = "several" if found else "none"
        raise SetupError(f"--keep fits {count} of the conflict's patients: `senod status CASE` lists them")
    return found[0]


def _is_withdrawn(settings: "Settings", case_id: str) -> bool:
    from senod.operations.status import read_cases

    return any(case["state"] == "withdrawn" for case in read_cases(settings, case_id)["cases"])


def _kept_exams(settings: "Settings", first: datetime | None, last: datetime | None) -> list[str]:
    """Return the exams of these days that still have their images, and say how many do not."""
    from senod.ledger.database import read_only
    from senod.ledger.queries import case_lists, case_queries
    from senod.storage.spool import Spool
    from senod_workers.words import counted

    first_day, last_day = day_of(first) or date.min, day_of(last) or date.max
    if first_day > last_day:
        raise SetupError("--from is later than --to")
    kept, expired = list[str](), list[str]()
    with read_only(Spool(settings.data_dir).ledger) as db:
        for case in case_queries.exams_between(db, first_day, last_day):
            if images := case_lists.study_images(db, case.id):
                (kept if all(image.file for image in images) else expired).append(case.id)
    if expired:
        typer.echo(
            f"Left out: {counted(len(expired), 'exam')} whose images have expired. `senod fetch` brings them again."
        )
    return kept


def _chosen_cases(settings: "Settings", cases: list[str] | None, every: bool, holds: Sequence[str]) -> list[str]:
    """Return the IDs of the cases that were named, or for `--all`, of those that are kept for one of the `holds`."""
    from senod.operations.status import held_cases

    if bool(cases) == every:
        raise SetupError("give either cases or --all")
    return held_cases(settings, holds, time.time()) if every else [_one_case(settings, case) for case in cases or ()]


def _give_orders(
    settings: "Settings",
    action: "Action",
    cases: Sequence[str | None],
    destination: str | None = None,
    *,
    lifted: Sequence[str] = (),
    **details: Any,
) -> None:
    """Give the order for each case. One that fails holds up no other, and makes the exit status 1.

    The cases in `lifted` have their withdrawal lifted instead. `details` are further fields of the `Order`.
    """
    from senod.operations.control import control
    from senod.operations.orders import Order

    is_done = True
    with control(settings) as give:
        for case_id in cases:
            own: Action = "lift_withdrawal" if case_id in lifted else action
            try:
                answer = give(Order(action=own, case_id=case_id, destination=destination, **details))
                typer.echo(f"{case_id or destination}: " + "\n".join(map(printable, answer.splitlines())))
            except SetupError as error:
                typer.echo(f"senod: {case_id or destination}: {error}", err=True)
                is_done = False
    if not cases:
        typer.echo("No case needs that.")
    raise typer.Exit(0 if is_done else 1)
