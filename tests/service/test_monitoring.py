"""Health, metrics, a log that keeps no secrets, and the page that explains it."""

import json
import re
import subprocess
import sys
from io import StringIO

from prometheus_client.parser import text_string_to_metric_families
from rich.console import Console

from senod import reasons
from senod.commands.status import print_status
from senod_workers.jobs.client import claim_next
from support.daemon import get
from support.images import miniature, stamp
from support.needs import ROOT, program, until
from support.peers import send


def scrape(daemon):
    families = text_string_to_metric_families(get(daemon.settings, "/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_with_no_worker_health_turns_red_on_the_age_of_the_oldest_job(coordinate):
    daemon = coordinate()
    send(daemon.port, stamp())
    daemon.clock.now += 299
    assert daemon.alerts() == []
    daemon.clock.now += 2
    assert daemon.alerts() == ["jobs_waiting"]
    (alert,) = daemon.status()["alerts"]
    assert get(daemon.settings, "/health").json()["reasons"] == [alert] and alert["case_ids"] == [daemon.case()["id"]]
    print_status(daemon.status(), Console(file=(shown := StringIO()), width=200))
    assert f"longer than 5 minutes: check the workers. See case {daemon.case()['id']}\n" in shown.getvalue()
    until(lambda: daemon.events("alert_raised"))
    assert daemon.work().alerts() == []
    until(lambda: daemon.events("alert_cleared"))


def test_a_backlog_is_healthy_while_workers_take_jobs(coordinate):
    daemon = coordinate(receiver={"bulk_senders": [{"ae_title": "SCANNER"}]})
    send(daemon.port, stamp(), stamp())
    daemon.clock.now += 3600
    assert daemon.alerts() == ["jobs_waiting"]
    with daemon.job_api() as http:
        claim_next(http)
    assert daemon.alerts() == []


def test_health_follows_the_broker(coordinate, redis):
    daemon = coordinate(broker={"url": redis.url})
    redis.kill()
    send(daemon.port, stamp())
    until(lambda: daemon.alerts() == ["broker_unreachable"])
    redis.start()
    until(lambda: daemon.alerts() == [])


def test_metrics_give_counts_queues_stage_times_and_delivery_failures(coordinate, new_pacs):
    daemon = coordinate(destinations=[new_pacs().destination])
    before = scrape(daemon)
    send(daemon.port, miniature())
    daemon.work()
    until(lambda: daemon.events("destination_unavailable"))
    send(daemon.port, stamp())
    daemon.clock.now += 1000
    after = scrape(daemon)
    assert daemon.alerts() == ["jobs_waiting", "deliveries_waiting"]

    def rise(*key):
        return after[key] - before.get(key, 0)

    assert rise("senod_objects_total", "image_received", "") == 2
    stages = {"receive": 2, "queue": 2, "image": 1, "study": 1}
    assert {stage: rise("senod_stage_seconds_count", stage) for stage in stages} == stages
    assert rise("senod_delivery_failures_total", "pacs", "unreachable") >= 1
    assert (after["senod_jobs_waiting", "fresh"], after["senod_jobs_oldest_seconds", "fresh"]) == (1, 1000)
    assert (after["senod_deliveries_waiting", "pacs"], after["senod_images", "analysed"]) == (2, 1)
    assert after["senod_alert", "deliveries_waiting"] == 1

    text = get(daemon.settings, "/metrics").text
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)
    rules, manual = ((ROOT / name).read_text() for name in ("deploy/prometheus/alerts.yml", "docs/runbook.md"))
    served = set(re.findall(r"# TYPE (senod_\w+)", text))
    assert set(re.findall(r"senod_\w+", rules)) <= served
    assert {name for name in served if not name.endswith("_created") and f"`{name}`" not in manual} == set()


def test_a_fresh_daemon_shows_at_zero_the_counters_that_alerts_watch(serve, pacs):
    fresh = scrape(serve(workers={"processes": 0}, destinations=[pacs.destination]))
    watched = [
        ("senod_objects_total", "image_refused", "study_full"),
        ("senod_rejections_total", "not_allowed"),
        ("senod_job_attempts_total", "failed"),
        ("senod_delivery_failures_total", "pacs", "refused"),
    ]
    assert [fresh.get(key) for key in watched] == [0] * 4


def test_no_traceback_warning_or_library_message_quotes_a_header():
    code = """
import logging, threading, warnings, pydicom, structlog
from senod.logs import configure_logging, log_uncaught_exceptions
configure_logging("debug")
log_uncaught_exceptions()
name = "Zwi" + "rn"
pydicom.Dataset().PatientID = name * 20
pydicom.Dataset().StudyInstanceUID = name
warnings.warn(name)
logging.getLogger("pynetdicom.dul").error(name)
logging.getLogger("uvicorn.error").error("Exception in application", exc_info=ValueError(name))
thread = threading.Thread(target=int, args=(name,))
thread.start()
thread.join()
int(name)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "Zwirn" not in done.stdout + done.stderr
    assert [json.loads(line)["error"] for line in done.stderr.splitlines()] == ["ValueError"] * 3


def test_what_celerys_pool_says_of_a_dead_process_is_json_too():
    code = "import billiard.util as u, senod.logs as logs; logs.configure_logging(); u.get_logger().error('exited')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert json.loads(done.stderr)["message"] == "exited"


def listed(*headings):
    """Return the codes in the first column of the tables under headings that start with any of these."""
    sections = (ROOT / "docs/events.md").read_text().split("\n## ")
    cells = re.findall(r"^\|([^|]*)\|", "\n".join(part for part in sections if part.startswith(headings)), re.M)
    return set(re.findall(r"`(\w+)`", " ".join(cells)))


def test_the_manual_lists_every_event_and_no_other():
    code = "".join(file.read_text() for top in ("daemon", "workers") for file in (ROOT / top).rglob("*.py"))
    call = r"(?:\.(?:debug|info|warning|error|exception)\(|write\(|Receipt\(|log\.\w+, )\s*\"([a-z]+_[a-z_]+)\""
    composed = {"image_analysed", "image_skipped", "image_failed", "library_message"}
    assert listed("Events of", "Other events") == set(re.findall(call, code)) | composed


def test_the_manual_lists_every_reason_and_no_other():
    codes = {str(reason) for kind in reasons.Explained.__subclasses__() for reason in kind}
    assert listed("Why") == codes | {"refused_XXXX"}
