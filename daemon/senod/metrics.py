"""What the daemon counts and times while it runs. No label ever holds a received value."""

from prometheus_client import Counter, Histogram

from senod.reasons import Refusal

STAGE_SECONDS = Histogram(
    "senod_stage_seconds",
    "How long a stage took: receive, queue, a kind of job, deliver, or turnaround from last image to last result.",
    ["stage"],
    buckets=(0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600),
)
OBJECTS = Counter("senod_objects", "Objects offered by senders, by log event and reason.", ["event", "reason"])
REJECTIONS = Counter("senod_rejections", "Connections that were turned away.", ["reason"])
JOBS = Counter("senod_job_attempts", "Attempts at jobs that have ended: done, retried or failed.", ["outcome"])
DELIVERED = Counter("senod_delivered", "Results that a destination acknowledged.", ["destination"])
DELIVERY_FAILURES = Counter("senod_delivery_failures", "Attempts to deliver that failed.", ["destination", "reason"])
FETCHED = Counter("senod_fetched", "Studies of which new images were fetched.", ["archive"])
FETCH_FAILURES = Counter(
    "senod_fetch_failures", "Attempts to list or fetch studies that failed.", ["archive", "reason"]
)

# Prometheus must see a counter at 0 for its first rise to count, and the alert rules watch these.
for _refusal in Refusal:
    OBJECTS.labels("image_refused", _refusal)
for _rejection in ("not_allowed", "too_many_associations", "tls_failed", "bad_request", "no_usable_context"):
    REJECTIONS.labels(_rejection)
for _outcome in ("done", "retried", "failed"):
    JOBS.labels(_outcome)
