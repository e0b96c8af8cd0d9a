"""The daemon's own reason codes. Why an image was not searched is in `senod_workers.reasons`."""

from senod_workers.reasons import Explained, Reason


class Refusal(Explained):
    """Why a sender got a failure status."""

    OBJECT_TOO_LARGE = "object_too_large", "the object is larger than limits.object_mb"
    TOO_MANY_PIXELS = "too_many_pixels", "the image is larger than limits.megapixels"
    STUDY_FULL = "study_full", "the study has limits.images_a_study images already"
    BAD_DEFLATE = "bad_deflate", "the deflated object cannot be inflated"
    DISK_FULL = "disk_full", "the disk is down to its reserve"
    NOT_STORED = "not_stored", "the object could not be stored"


class Dropped(Explained):
    """Why an object got Success and was not kept."""

    OTHER_CLASS = "other_class", "senod does not analyse this storage class"
    OWN_RESULT = "own_result", "the object is a result of senod"
    TOO_OLD = "too_old", "the study is older than limits.study_age_days"
    WITHDRAWN = "withdrawn", "an operator has withdrawn the study"


class SetAside(Explained):
    """Why an image that was kept is no part of its study."""

    CORRECTED = "corrected", "a corrected header has taken this one's place"
    LOST_CONFLICT = "lost_conflict", "another image with its UID was kept"
    OTHER_PATIENT = "other_patient", "it names another person than the images that were kept"


class Remains(Explained):
    """What is left of a withdrawn case."""

    NOTES = "rejection_notes", "the patient's details, in rejection notes that wait for a destination"
    FILES = "files", "files that are still arriving, or could not be deleted yet"
    LEDGER = "ledger", "deleted rows in the ledger's files, until the notes have gone and no backup is reading it"


class DeliveryFailure(Explained):
    """Why a delivery waits. A failure status is `refused_XXXX`."""

    UNREACHABLE = "unreachable", "the destination does not answer"
    TLS_FAILED = "tls_failed", "the destination is there, but TLS failed: check both certificates"
    REJECTED = "association_rejected", "the destination rejects the association: check both AE titles"
    CLASS_REFUSED = "class_refused", "the destination does not accept this kind of result"
    OUT_OF_RESOURCES = "out_of_resources", "the destination is out of resources"
    ABORTED = "aborted", "the destination ended the association without an answer"
    TIMED_OUT = "timed_out", "the destination stopped answering for longer than its timeout_seconds"
    RESULT_UNREADABLE = "result_unreadable", "the result's file is missing or damaged"


class Hold(Explained):
    """Why a case may not expire."""

    IN_PROGRESS = "in_progress", "work on it has not finished"
    UNDELIVERED = "undelivered", "a destination has not acknowledged its results"
    CONFLICT = "conflict", "it has a conflict to resolve"
    FAILED = "failed", "an image or the report failed"
    REVIEW = "review", "a photograph awaits review"
    UNSENT = "unsent", "no destination was set to get its results"


class Alert(Explained):
    """Why `/health` is red."""

    DISK_FULL = "disk_full", "the disk is down to its reserve, so images are refused"
    BROKER_UNREACHABLE = "broker_unreachable", "the broker does not answer, so no job starts"
    JOBS_WAITING = "jobs_waiting", "a job has waited longer than alerts.job_seconds: check the workers"
    DELIVERIES_WAITING = "deliveries_waiting", "a result has waited longer than alerts.delivery_seconds"
    CASES_WAITING = "cases_waiting", "a case has waited longer than alerts.case_hours: mend or dismiss it"
    REVIEWS_WAITING = "reviews_waiting", "a photograph has awaited review for longer than alerts.review_days"
    CERTIFICATE_EXPIRED = "certificate_expired", "a certificate has expired: senod check says which"
    STEP_FAILING = "step_failing", "a part of the daemon meets an error each time it runs: see the log"


_SENTENCES = {reason.value: reason.sentence for kind in (Dropped, SetAside, DeliveryFailure, Reason) for reason in kind}


def explain(code: str) -> str:
    """Return the sentence for the reason of an image, a report or a delivery."""
    kind, _, status = code.partition("_")
    if kind in ("refused", "warning"):
        return f"the destination answered with status {status}"
    return _SENTENCES[code]
