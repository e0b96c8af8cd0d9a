"""The conformance statement says what senod does on the wire."""

import re

from pydicom import uid

from senod.dimse import statuses
from senod_workers.analyses import input_classes
from senod_workers.contract import DECODABLE_SYNTAXES, Kind
from support.images import miniature, stamp
from support.needs import ROOT
from support.peers import associate, send

STATEMENT = (ROOT / "docs/conformance.md").read_text(encoding="utf-8")
CLASSES = re.findall(r"^\|[^|]+Storage[^|]*\| ([\d.]+) \| ([^|]+) \| ([^|]+) \|$", STATEMENT, re.M)


def test_it_lists_the_classes_that_are_kept_the_syntaxes_and_the_statuses():
    assert {sop_class for sop_class, as_scp, _ in CLASSES if as_scp == "Yes"} == set(input_classes())
    named = map(uid.UID, re.findall(r"1\.2\.840\.10008[\d.]+\d", STATEMENT))
    assert {name for name in named if name.is_transfer_syntax} == set(DECODABLE_SYNTAXES)
    codes = [value for name, value in vars(statuses).items() if name.isupper() and isinstance(value, int)]
    assert set(re.findall(r"^\| ([0-9A-F]{4}) \|", STATEMENT, re.M)) == {f"{status:04X}" for status in codes}


def test_it_lists_what_a_peer_sees_of_the_daemon(coordinate, pacs):
    daemon = coordinate(destinations=[pacs.destination | {"results": list(map(str, Kind))}])
    association = associate(daemon.port, [stamp()])
    association.release()
    own = association.acceptor
    assert f"{own.implementation_class_uid}, `{own.implementation_version_name}`" in STATEMENT
    assert f"{own.maximum_length:,} bytes as SCP" in STATEMENT
    send(daemon.port, miniature())
    daemon.deliver()
    sent = {result.SOPClassUID for result in pacs.stored}
    assert len(sent) == 3 and sent <= {sop_class for sop_class, _, as_scu in CLASSES if as_scu != "No"}
