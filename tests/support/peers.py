"""A scanner and a PACS whose behaviour a test chooses."""

import socket
from contextlib import suppress
from io import BytesIO

from pydicom import Dataset, dcmread
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, generate_uid
from pynetdicom import AE, StoragePresentationContexts, build_context, evt
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind

from senod.dimse._internals.waiting import ProgressTimer
from support.needs import HOST, free_port

ABORT = "abort"


class KeepsAnswers(ProgressTimer):
    """Keeps the association's own thread from taking a quick answer, and still sends the largest PDUs allowed."""

    maximum_pdu_size = DIMSEServiceProvider.maximum_pdu_size


def associate(port, datasets, *, ae_title="SCANNER", called="SENOD"):
    pairs = dict.fromkeys((d.SOPClassUID, d.file_meta.TransferSyntaxUID) for d in datasets)
    association = AE(ae_title).associate(HOST, port, [build_context(*pair) for pair in pairs], ae_title=called)
    association.dimse = KeepsAnswers(association)
    return association


def send(port, *datasets, **titles):
    """Store over one association, and return each status."""
    association = associate(port, datasets, **titles)
    assert association.is_established
    try:
        return [association.send_c_store(dataset).Status for dataset in datasets]
    finally:
        association.release()


def store_pdus(association, sop_class, data):
    """Return the PDUs of a C-STORE whose data set is these bytes."""
    request = C_STORE()
    request.MessageID, request.Priority, request.DataSet = 1, 2, BytesIO(data)
    request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = sop_class, generate_uid()
    message = C_STORE_RQ()
    message.primitive_to_message(request)
    return list(message.encode_msg(association.accepted_contexts[0].context_id, 16_000))


def named_by(note):
    return [
        i.ReferencedSOPSequence[0].ReferencedSOPInstanceUID
        for i in note.ContentSequence
        if "ReferencedSOPSequence" in i
    ]


def matches(stored, query):
    """Return the answers to a search for a study, with one for each patient who has it, or for its instances."""
    keys = [element for element in query if element.keyword != "QueryRetrieveLevel"]
    found = [each for each in list(stored) if all(each.get(key.keyword) == key.value for key in keys if key.value)]
    answers = {}
    for dataset in found:
        answer = Dataset()
        answer.SpecificCharacterSet = "ISO_IR 192"
        for key in keys:
            setattr(answer, key.keyword, str(dataset.get(key.keyword) or ""))
        answers[dataset.PatientID if query.QueryRetrieveLevel == "STUDY" else dataset.SOPInstanceUID] = answer
    return list(answers.values())


def shut_down(entity):
    """Stop an entity at once. Left to itself, each of its servers takes up to half a second to notice."""
    for server in list(entity._servers):
        with suppress(OSError):  # only Linux wakes a listener so
            server.socket.shutdown(socket.SHUT_RDWR)
        server.shutdown()
    entity.shutdown()


class Pacs:
    """Gives the `answers` in turn, then Success. `offered` has every attempt, `stored` those it kept.

    A test may set `answer_for` to a function of the data set, which can also wait. If it `answers_searches`,
    a C-FIND finds what is in `stored`, with each study filed as its latest object is.
    """

    answer_for = None

    def __init__(self, name="pacs", *, refused_class=None, implicit_only=False, answers=(), answers_searches=True):
        self.port = free_port()
        self.destination = {"name": name, "ae_title": "PACS", "host": HOST, "port": self.port}
        self.offered, self.stored, self._answers = [], [], list(answers)
        self._entity = AE("PACS")
        syntaxes = [ImplicitVRLittleEndian] if implicit_only else [ExplicitVRLittleEndian]
        for context in StoragePresentationContexts:
            if context.abstract_syntax != refused_class:
                self._entity.add_supported_context(context.abstract_syntax, syntaxes)
        if answers_searches:
            self._entity.add_supported_context(StudyRootQueryRetrieveInformationModelFind)

    def start(self):
        handlers = [(evt.EVT_C_STORE, self._store), (evt.EVT_C_FIND, self._find)]
        self._entity.start_server((HOST, self.port), block=False, evt_handlers=handlers)
        return self

    def stop(self):
        shut_down(self._entity)

    def rejected(self):
        """Return the UIDs that the stored rejection notes name."""
        return {uid for note in self.of("KO") for uid in named_by(note)}

    def shown(self):
        """Return what a PACS that acts on rejection notes would still show."""
        kept = {result.SOPInstanceUID: result for result in self.stored if result.Modality != "KO"}
        return [result for uid, result in kept.items() if uid not in self.rejected()]

    def of(self, modality):
        return [dataset for dataset in self.stored if dataset.Modality == modality]

    def _find(self, event):
        yield from ((0xFF00, match) for match in matches(self.stored, event.identifier))

    def _store(self, event):
        dataset = dcmread(BytesIO(event.encoded_dataset()))
        self.offered.append(dataset)
        answer = self._answers.pop(0) if self._answers else 0
        answer = (self.answer_for(dataset) or 0) if self.answer_for else answer
        if answer == ABORT:
            event.assoc.abort()
            return 0
        if answer in (0, 0xB000):
            self.stored.append(dataset)
        return answer
