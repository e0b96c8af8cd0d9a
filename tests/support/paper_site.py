"""A real ledger among workers, a PACS and a worklist that exist only on paper, so that a history takes milliseconds."""

from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from types import SimpleNamespace

from pydicom import Dataset

from senod.delivery import note_check
from senod.delivery.transport import AskableTransport, PeerError, Setback
from senod.ledger import backups, trash
from senod.ledger.database import Ledger
from senod.ledger.queries import case_lists
from senod.ledger.results import deliveries, destinations, retractions, worklists
from senod.ledger.results.revisions import SpooledResult
from senod.ledger.review import reviews
from senod.ledger.studies import arrivals, cases, images, withdrawals
from senod.ledger.studies.arrivals import Arrival, Intake
from senod.ledger.studies.patients import Patient
from senod.ledger.work import jobs
from senod.operations import case_actions, conflicts
from senod.reasons import FetchTrouble
from senod.settings.destinations import Destination
from senod_workers import contract
from senod_workers.contract.review import Opinion, Pose, Review
from support.history_model import PATIENTS

DESTINATIONS = [
    Destination(name="pacs", ae_title="PACS", host="localhost", port=104),
    Destination(name="ris", protocol="hl7", host="localhost", port=2575),
]
TOPICS = {"cc": "calcifications", "mlo": "calcifications", "photo": "aesthetics"}
SETUP, IDLE = contract.Setup(), cases.Traffic()


@contextmanager
def fresh_ledgers(folder):
    """Yield a function that gives an empty ledger at each call."""
    with closing(Ledger(folder / "ledger.sqlite")) as ledger, ledger.transaction() as db:
        destinations.register(db, DESTINATIONS, 0)
        db.execute("SAVEPOINT empty")
        yield lambda: db.execute("ROLLBACK TO empty").connection


def full_name(header):
    return f"Patient{header.patient}^{header.name}"


class PaperSite(AskableTransport):
    """`files` has what each file holds: a header, or a result. `stored` has the PACS's results by UID."""

    def __init__(self, db, model, *, answers_searches):
        self.db, self.model, self.answers_searches = db, model, answers_searches
        self.now, self.serial = 0.0, count()
        self.sent, self.case_ids, self.erased = [], {}, []
        self.files, self.stored, self.hidden, self.entries = {}, {}, set(), {}
        ledger = SimpleNamespace(transaction=lambda: nullcontext(db))
        self.context = SimpleNamespace(ledger=ledger, clock=lambda: self.now)

    def arrive(self, header, sender, encoding, *, is_live):
        arrival = Arrival(
            key_under=lambda _issuer: str(PATIENTS.index(header.patient)),
            sender=sender,
            sop_instance_uid=header.uid,
            digest=f"{header} {encoding}",
            file=self._write(header),
            patient=Patient(f"Patient{header.patient}"),
            filing=contract.Filing(patient_name=full_name(header), birth_date="19600102", accession="ACCESSION"),
            header_key=f"{header.patient} {header.name}",
            study_key="study",
            is_live=is_live,
        )
        case_id, intake = arrivals.enter(self.db, arrival, self.now, most_images=99)
        self.sent.append(header)
        if intake not in arrivals.KEPT:
            del self.files[arrival.file]
        if intake is Intake.WITHDRAWN:
            return False
        # A study that was withdrawn for good comes back under no patient, and any other not as it first came.
        assert not [
            each for each in self.erased if each.is_for_good or each.first == (header.patient, header.name)
        ] or (header.patient in {each.patient for each in self.model.arrivals})
        self.case_ids[header.patient] = case_id
        return True

    def reject(self, uid):
        arrivals.enter_rejections(self.db, f"note {next(self.serial)}", [uid], self.now)

    def resolve(self, patient, rng):
        choice = rng.choice(conflicts.of_case(self.db, self.case_ids[patient]).conflict.choices)
        case_actions.resolve(self.db, self._case(patient), self.now, choice.number)
        return choice.patient_id.removeprefix("Patient")

    def give_opinion(self, header):
        image = self._image(header)
        query = "INSERT OR IGNORE INTO blind_grades VALUES (?, 'reader', 'Reader', 'GOOD', 0)"
        self.db.execute(query, (image.id,))
        if header.exposure == "photo":
            version = len(reviews.history(self.db, image.case_id)) + 1
            who = {"account": "surgeon", "reviewer": "Surgeon", "organization": "", "signed_at": datetime.now(UTC)}
            review = Review(
                version=version, **who, opinion=Opinion(own_grade="GOOD"), pose=Pose(), landmarks=None, grading=None
            )
            reviews.sign(self.db, image, review, self.now, last_seen_image_id=image.id)

    def withdraw(self, patient, *, for_good):
        first = next((each.patient, each.name) for each in self.model.arrivals if each.patient == patient)
        self.erased.append(SimpleNamespace(is_for_good=for_good, first=first))
        case_actions.withdraw(self.db, self._case(patient), self.now, for_good=for_good)

    def restart(self):
        jobs.claim(self.db, self.now, lease_seconds=30, setup=SETUP)  # its worker is lost with the daemon
        for resume in (cases.resume, deliveries.resume, jobs.resume):
            resume(self.db, self.now)

    def in_doubt(self):
        found = {patient: self._case(patient) for patient in self.case_ids}
        return {patient for patient, case in found.items() if case.is_in_doubt and case.sends_results} & {
            each.patient for told in self.model.told.values() for each in told.seen
        }

    def work(self, most=99):
        """Do up to so many jobs, and return whether there was one."""
        for done in range(most):
            if (claim := jobs.claim(self.db, self.now, lease_seconds=30, setup=SETUP)) is None:
                return bool(done)
            job = jobs.current(self.db, claim.job_id, claim.attempt)
            outcome, contents = self._do(claim.job, [self.files[name] for name in claim.inputs])
            outputs = [SpooledResult(self._write(content), "digest") for content in contents]
            jobs.finish(self.db, job, outcome, outputs, DESTINATIONS, self.now)
            self._empty_trash()
        return True

    def deliver(self):
        due = [each for place in DESTINATIONS for each in deliveries.due(self.db, place.name, self.now, limit=99)]
        for delivery in due:
            is_note, is_for_pacs = delivery.kind == "rejection_note", delivery.destination == "pacs"
            if is_note and is_for_pacs and not note_check.may_leave(self.context, self, delivery):
                continue
            if deliveries.offer(self.db, delivery):
                (self._store if is_for_pacs else self._notify)(delivery, self.files[delivery.file], is_note=is_note)
                deliveries.acknowledge(self.db, delivery, self.now, warning=None)
                cases.wrap_up(self.db, delivery.case_id, self.now)
        return bool(due)

    def settle(self):
        for _ in range(30):
            self.now += 100
            has_worked = self.work()
            cases.complete_studies(self.db, IDLE, self.now, quiet_seconds=60)
            if not has_worked | self.work() | self.deliver():
                return
        raise AssertionError("the work never ends")

    def search(self, level, keys):
        if not self.answers_searches:
            raise PeerError(FetchTrouble.SERVICE_REFUSED, Setback.REFUSED)
        if level == "IMAGE":
            return [_dataset(SOPInstanceUID=uid) for uid in self.stored]
        names = {result.patient: result.name for result in self.stored.values()}
        return [
            _dataset(StudyInstanceUID="1.2", PatientID=f"Patient{p}", PatientName=name) for p, name in names.items()
        ]

    def check_results(self):
        """The PACS, but for what is listed for deletion by hand, and the worklist are right and complete."""
        listed = {each.sop_instance_uid for each in retractions.to_delete(self.db) if each.destination == "pacs"}
        assert listed >= self.hidden and (listed == self.hidden or not self.answers_searches)
        shown = [result for uid, result in self.stored.items() if uid not in listed]
        standing = self.model.standing()
        assert {header for result in shown for header in result.headers} == {_as_shown(each) for each in standing}
        overlays = [result.headers[0] for result in shown if result.kind == "overlay" and result.topic != "aesthetics"]
        assert len(overlays) == sum(header.exposure != "photo" for header in standing)
        for patient in PATIENTS:
            hers = [header for header in standing if header.patient == patient]
            names = {result.name for result in shown if result.patient == patient}
            assert len(names) == bool(hers) and names <= set(map(full_name, hers))
            latest = {result.topic: result for result in shown if result.patient == patient and result.kind == "report"}
            assert {header for report in latest.values() for header in report.headers} == set(map(_as_shown, hers))
            if "aesthetics" in latest:
                assert latest["aesthetics"].is_signed == self.model.told["photo"].is_signed
            assert self.entries.get(patient) is latest.get("calcifications")

    def check_opinions(self):
        for header in self.model.standing():
            has_one = self.db.execute("SELECT 1 FROM blind_grades WHERE image_id = ?", (self._image(header).id,))
            assert bool(has_one.fetchone()) == self.model.told[header.exposure].is_judged

    def check_erasure(self):
        """The ledger names exactly the files that exist, and no row or file names a patient who has nothing left."""
        for erasure in withdrawals.unfinished(self.db):
            assert not withdrawals.release_notes(self.db, erasure.case_id, self.now)
        self._empty_trash()
        assert set(backups.named_files(self.db)) == self.files.keys()
        assert self.db.execute("SELECT * FROM jobs").fetchall() == []
        if self.erased:
            tables = self.db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            rows = [tuple(row) for (table,) in tables for row in self.db.execute(f"SELECT * FROM {table}")]
            everything = f"{rows} {self.files}".lower()
            for patient in set(PATIENTS) - {each.patient for each in self.model.arrivals}:
                assert (
                    f"patient{patient}".lower() not in everything and f"patient='{patient}'".lower() not in everything
                )

    def _do(self, order, inputs):
        """Return a worker's outcome, and what its files hold."""
        if order.kind == "note":
            return contract.NoteOutcome(), [order]
        if order.kind == "study":
            return self._report(order, inputs)
        (header,) = inputs
        shown = {"side": header.side, "view": header.exposure}
        likeness = contract.Likeness(pixels=header.exposure, shown=shown)
        if order.kind == "copy":
            return contract.CopyOutcome(likeness=likeness), []
        topic = TOPICS[header.exposure]
        return contract.ImageOutcome(reason=None, view=likeness.side_and_view, topic=topic, likeness=likeness), [header]

    def _report(self, order, headers):
        filed = headers[order.precedence[0]]
        entries, results = [], []
        for topic in dict.fromkeys(TOPICS.values()):
            places = [n for n, _ in enumerate(order.images) if TOPICS[headers[n].exposure] == topic]
            is_signing = topic == "aesthetics" and bool(order.signings)
            new = [n for n in places if order.images[n].is_new or is_signing]
            is_wanted = new or (places and topic in order.stale_topics)
            if not is_wanted or (topic == "aesthetics" and order.is_signed and not is_signing):
                continue
            for kind, sources in (*(("overlay", [n]) for n in new), ("report", places)):
                uids = {"series_instance_uid": "1", "sop_instance_uid": str(next(self.serial)), "sop_class_uid": "1"}
                entries.append(contract.ResultEntry(kind=kind, topic=topic, sources=sources, **uids))
                facts = {"patient": filed.patient, "name": full_name(filed), "is_signed": is_signing}
                shown = [_as_shown(headers[n]) for n in sources]
                results.append(SimpleNamespace(kind=kind, topic=topic, headers=shown, **facts))
        filed_under = _dataset(
            StudyInstanceUID="1.2", PatientID=f"Patient{filed.patient}", PatientName=full_name(filed)
        )
        return contract.StudyOutcome(results=entries, filed_under=filed_under.to_json_dict()), results

    def _store(self, delivery, content, *, is_note):
        if is_note:
            patient = Dataset.from_json(content.filed_under).PatientID
            assert patient in {f"Patient{result.patient}" for result in self.stored.values()}, "a note made a patient"
            self.hidden |= {each.sop_instance_uid for each in content.rejected}
            return
        if not self.db.execute("SELECT 1 FROM claims WHERE NOT is_measured").fetchone():
            assert set(content.headers) <= set(map(_as_shown, self.model.standing())), "a wrong result was sent"
            assert content.patient not in self.model.in_doubt(), "a doubtful result was sent"
        self.stored[delivery.sop_instance_uid] = content

    def _notify(self, delivery, content, *, is_note):
        if is_note:
            for entry in worklists.retract(self.db, "ris", [each.sop_instance_uid for each in content.rejected]):
                self.entries.pop(PATIENTS[int(entry.entry_id)], None)
        else:
            entry = worklists.show(self.db, "ris", str(PATIENTS.index(content.patient)), "", delivery.result_id)
            if entry.result_id == delivery.result_id:
                self.entries[content.patient] = content

    def _write(self, content):
        self.files[name := f"file {next(self.serial)}"] = content
        return name

    def _empty_trash(self):
        rows = trash.contents(self.db)
        for row in rows:
            self.files.pop(row.file, None)
        trash.forget(self.db, rows)

    def _case(self, patient):
        return case_lists.find_case(self.db, self.case_ids[patient])

    def _image(self, header):
        (image,) = (
            i for i in images.of_study(self.db, self.case_ids[header.patient]) if i.sop_instance_uid == header.uid
        )
        return image


def _as_shown(header):
    """What a result says of one image. The name is the whole study's."""
    return replace(header, name="")


def _dataset(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset
