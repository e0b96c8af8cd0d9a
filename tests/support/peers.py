"""A scanner and a PACS whose behaviour a test chooses."""

from io import BytesIO

from pydicom import dcmread
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, StoragePresentationContexts, _config, build_context, evt

from support.needs import HOST, free_port

ABORT = "abort"


def associate(port, datasets, *, ae_title="SCANNER"):
    pairs = dict.fromkeys((d.SOPClassUID, d.file_meta.TransferSyntaxUID) for d in datasets)
    return AE(ae_title).associate(HOST, port, [build_context(*pair) for pair in pairs], ae_title="SENOD")


def send(port, *datasets, ae_title="SCANNER"):
    """Store over one association, and return each status."""
    association = associate(port, datasets, ae_title=ae_title)
    assert association.is_established
    try:
        return [association.send_c_store(dataset).Status for dataset in datasets]
    finally:
        association.release()


class Pacs:
    """Gives the `answers` in turn, then Success. `offered` has every attempt, `stored` those it kept."""

    def __init__(self, name="pacs", *, refused_class=None, implicit_only=False, answers=()):
        self.port = free_port()
        self.destination = {"name": name, "ae_title": "PACS", "host": HOST, "port": self.port}
        self.offered, self.stored, self._answers = [], [], list(answers)
        self._entity = AE("PACS")
        syntaxes = [ImplicitVRLittleEndian] if implicit_only else [ExplicitVRLittleEndian]
        for context in StoragePresentationContexts:
            if context.abstract_syntax != refused_class:
                self._entity.add_supported_context(context.abstract_syntax, syntaxes)

    def start(self):
        self._entity.start_server((HOST, self.port), block=False, evt_handlers=[(evt.EVT_C_STORE, self._store)])
        return self

    def stop(self):
        self._entity.shutdown()

    def of(self, modality):
        return [dataset for dataset in self.stored if dataset.Modality == modality]

    def _store(self, event):
        # A coordinator in this process makes pynetdicom stream every received object to a file.
        dataset = dcmread(
            event.dataset_path if _config.STORE_RECV_CHUNKED_DATASET else BytesIO(event.encoded_dataset())
        )
        self.offered.append(dataset)
        answer = self._answers.pop(0) if self._answers else 0
        if answer == ABORT:
            event.assoc.abort()
            return 0
        if answer in (0, 0xB000):
            self.stored.append(dataset)
        return answer
