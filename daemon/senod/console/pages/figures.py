"""The figures by device and month, as a page and as CSV, and the download of the findings behind them."""

import math
from collections import Counter
from datetime import date
from http import HTTPStatus
from io import BytesIO
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from fastapi import APIRouter, HTTPException, Response

from senod.console.chart import Chart, Value, chart
from senod.console.user_request import Anyone, Clinician, Operator, RowId, UserRequest
from senod.console.work_list import First, Last, fault_in_days
from senod.ledger.access import audit
from senod.ledger.queries import case_queries
from senod.ledger.reading import devices
from senod.site_figures import wording
from senod.site_figures.figures import COLUMNS, Figure, Figures, sum_figures, table_rows
from senod.storage.csv_text import as_csv
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS
from senod_workers.processes import CallFailedError, CallTimedOutError, HelperLostError, by_name, in_new_process

router = APIRouter()

MOST_EXPORTED_EXAMS = 5000
EXPORT_SECONDS = 240
"""These two limit one download of findings, which must end before the browser gives up."""
_MOST_DRIFTS = 10
_MOST_PLOTTED = 8
"""How many devices are plotted, the busiest first. More colours cannot be told apart."""
_PLOTS = (
    ("Exams", "exams", ",.0f"),
    ("Attention marks an image", "marks_an_image", ".2f"),
    ("Exams with no mark", "share_of_exams_unmarked", ".0%"),
    ("Median turnaround, in seconds", "turnaround_median_s", ",.0f"),
    ("Sensitivity in the sample, up to each month", "sensitivity", ".0%"),
    ("False marks an image, up to each month", "false_marks_an_image", ".2f"),
)
"""Each plot's title, figure and number format."""
_RUNNING = {"sensitivity": ("clusters_found", "clusters"), "false_marks_an_image": ("false_marks", "read_images")}
"""One month's sample is too small to plot, so these are ratios of running sums."""


@router.get("/figures")
def figures_page(user: Anyone, first: First = None, last: Last = None) -> Response:
    """Show the figures of a span of days, with plots, and the devices that have left their history."""
    fault = fault_in_days(first, last)
    figures = sum_figures([]) if fault else _read(user, first, last)
    with user.read() as db:
        drifts = devices.latest_drifts(db, limit=_MOST_DRIFTS)
        alerting = {drift.id for drift in devices.alerting(db, user.context.clock())}
    busiest = sorted(figures.devices, key=lambda row: -row["exams"])[:_MOST_PLOTTED]
    plotted = sorted(row["device"] for row in busiest)
    return user.page(
        "pages/figures",
        figures=figures,
        wording=wording,
        first=first,
        last=last,
        fault=fault,
        plotted=plotted,
        charts=[*filter(None, (_plot(figures.months, plotted, *plot) for plot in _PLOTS))],
        drifts=drifts,
        alerting=alerting,
    )


@router.get("/figures.csv")
def figures_table(user: Anyone, first: First = None, last: Last = None) -> Response:
    """Return a row for each device and month."""
    headers = {"Content-Disposition": 'attachment; filename="senod-figures.csv"'}
    text = "".join(as_csv(COLUMNS, table_rows(_read(user, first, last))))
    return Response(text, media_type="text/csv", headers=headers)


@router.get("/figures/findings.zip")
def findings_tables(user: Clinician, first: First = None, last: Last = None) -> Response:
    """Return the tables of `senod findings`. Another process writes them, since the daemon loads no image code."""
    advice = "Choose fewer days, or run `senod findings`."
    _check_days(first, last)
    with user.read() as db:
        exams = case_queries.exams_between(db, first or date.min, last or date.max)
        if any(islice(exams, MOST_EXPORTED_EXAMS, None)):
            words = f"These days have over {MOST_EXPORTED_EXAMS:,} exams. {advice}"
            raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, words)
    user.record("exported_findings")
    spool, search = user.context.spool, user.context.topics[CALCIFICATIONS].settings
    with TemporaryDirectory(prefix="findings-", dir=spool.scratch) as out:
        write = by_name(
            "senod.operations.tables:write_days", spool.root.absolute(), search, first, last, Path(out).absolute()
        )
        try:
            in_new_process(write, seconds=EXPORT_SECONDS)
        except CallTimedOutError as error:
            raise HTTPException(HTTPStatus.GATEWAY_TIMEOUT, f"The tables took too long to write. {advice}") from error
        except (CallFailedError, HelperLostError) as error:
            words = "The tables could not be written. `senod findings` names the cause."
            raise HTTPException(HTTPStatus.INTERNAL_SERVER_ERROR, words) from error
        with ZipFile(zipped := BytesIO(), "w", ZIP_DEFLATED) as bundle:
            for table in sorted(Path(out).glob("*.csv")):
                bundle.write(table, table.name)
    headers = {"Content-Disposition": 'attachment; filename="senod-findings.zip"'}
    return Response(zipped.getvalue(), media_type="application/zip", headers=headers)


@router.post("/figures/drifts/{drift_id}/acknowledge")
def acknowledge(user: Operator, drift_id: RowId) -> Response:
    """End the alert about one drift."""
    with user.context.ledger.transaction() as db:
        if not devices.acknowledge(db, drift_id):
            raise HTTPException(HTTPStatus.NOT_FOUND, "There is no such drift.")
        audit.record(db, user.account.name, "acknowledged_drift", user.context.clock())
    return user.redirect("/figures", "Acknowledged. The device is now compared with its exams since the change.")


def _check_days(first: date | None, last: date | None) -> None:
    if fault := fault_in_days(first, last):
        raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, fault)


def _read(user: UserRequest, first: date | None, last: date | None) -> Figures:
    _check_days(first, last)
    with user.read() as db:
        return devices.read_figures(db, first, last)


def _plot(months: list[Figure], plotted: list[str], title: str, name: str, form: str) -> Chart | None:
    """Return one line for each device, from zero up, or nothing if the figure was never measured."""
    series = {device: list[Value]() for device in plotted}
    days = {row["month"]: date.fromisoformat(f"{row['month']}-01") for row in months}
    so_far = {device: Counter[str]() for device in plotted}
    for row in (row for row in months if row["device"] in series):
        value, sums = row[name], so_far[row["device"]]
        if parts := _RUNNING.get(name):
            sums.update({part: row[part] for part in parts})
            value = sums[parts[0]] / sums[parts[1]] if sums[parts[1]] else None
        if value is not None:
            series[row["device"]].append(Value(days[row["month"]], value, False, format(value, form)))
    if not (values := [each.value for line in series.values() for each in line]):
        return None
    top = 1.0 if form.endswith("%") else _round_up(max(*values, 0.1 if form == ".2f" else 2))
    return chart(title, series, {level: format(level, form) for level in (0, top / 2, top)}, [*days.values()])


def _round_up(value: float) -> float:
    """Return the next number whose half is round too."""
    unit: float = 10 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= value)
