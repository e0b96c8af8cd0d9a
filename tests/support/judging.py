"""A reader who judges mammograms as the console's script does, without a browser."""

import json
import re

from senod.ledger.database import read_only
from senod.reading.figures import read_figures


def open_to_judge(client, case_id):
    """Return the images of the judging page, on a daemon whose jobs the test runs."""
    client.page(f"/cases/{case_id}/judge")
    client.daemon.work()
    found = re.search(r'id="start">(.*?)</script>', client.page(f"/cases/{case_id}/judge"))
    return json.loads(found[1])["images"] if found else []


def cluster(box, kind="fine"):
    return {"shape": "cluster", "box": list(box), "kind": kind}


def on_marks(image, kind="fine"):
    return [cluster(mark["box"], kind) for mark in image["marks"] if mark["needs_attention"]]


def judge(client, image, labels, **declared):
    change = {"version": image["version"], "judgement": {"labels": labels} | declared}
    response = client.call(f"{image['address']}/judgement", change)
    image["version"] = response.json().get("version", image["version"])
    return response


def figures(daemon, first=None, last=None):
    with read_only(daemon.data_dir / "ledger.sqlite") as db:
        return read_figures(db, first, last)
