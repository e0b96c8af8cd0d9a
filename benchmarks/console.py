"""Time the console's lists with 100,000 cases against 1,000, and the editor from a key press to the new measures.

python benchmarks/console.py

It needs Chromium.
"""

import sqlite3
import statistics
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from measures.bench import interleaved, seconds
from measures.ledger import LARGE, SMALL, clone
from senod.ledger import terms
from support.console import Client, add_user, chromium, handle, window
from support.daemon import Daemon
from support.peers import Pacs, send
from support.photographs import photograph

LISTS = {
    "overview": "/overview",
    "all cases": "/cases",
    "awaiting review": "/review",
    "filter with every case": "/cases?state=review",
    "filter with no case": "/cases?content=mammograms",
}
SEARCHES = {"accession": "A777", "name": "family77 given", "one letter": "f"}

NUDGE = """async (point) => {
    const list = document.querySelector("#explanation");
    const changed = new Promise((resolve) => new MutationObserver(resolve).observe(list, { childList: true }));
    const started = performance.now();
    point.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowUp", bubbles: true }));
    await changed;
    return performance.now() - started;
}"""


def filled(stack, folder, size):
    """Return a daemon whose ledger has `size` patients, each with a photograph that awaits review."""
    pacs = Pacs().start()
    stack.callback(pacs.stop)
    daemon = Daemon(folder, destinations=[pacs.destination])
    stack.callback(daemon.start().kill)
    send(daemon.port, photograph())
    (finished,) = daemon.wait_for("case_finished")
    daemon.stop()
    clone(daemon.data_dir / "ledger.sqlite", size)
    with closing(sqlite3.connect(daemon.data_dir / "ledger.sqlite")) as db, db:
        db.row_factory = sqlite3.Row
        for n, case in enumerate(db.execute("SELECT * FROM cases").fetchall()):
            named = {"accession": f"A{n}", "patient_id": f"P{n}", "patient_name": f"Family{n % 5000}^Given{n % 300}"}
            query = "UPDATE cases SET accession = :accession, patient_id = :patient_id, patient_name = :patient_name"
            db.execute(f"{query} WHERE id = :id", {**case, **named})
            terms.replace(db, {**case, **dict.fromkeys(named, "")}, {**case, **named})
    add_user(daemon.config, "user", "clinician")
    return daemon.start(), finished["case_id"]


def main():
    with TemporaryDirectory() as folder, ExitStack() as stack:
        clients = {}
        for size in (SMALL, LARGE):
            daemon, case_id = filled(stack, Path(folder, str(size)), size)
            clients[size] = stack.enter_context(Client(daemon))
            clients[size].log_in("user")
        steps = {name: partial(Client.page, path=path) for name, path in LISTS.items()}
        steps |= {f"search: {name}": partial(Client.submit, path="/cases", words=w) for name, w in SEARCHES.items()}
        print(f"| Page | {SMALL:,} cases | {LARGE:,} cases | Ratio |\n|---|---|---|---|")
        for name, step in steps.items():
            took = interleaved(9, {size: partial(seconds, step, client) for size, client in clients.items()})
            small_ms, large_ms = 1000 * took[SMALL], 1000 * took[LARGE]
            print(f"| {name} | {small_ms:.0f} ms | {large_ms:.0f} ms | {large_ms / small_ms:.1f} |")
        with chromium() as browser, window(browser, daemon.settings.http.url, "user") as page:
            page.goto(f"/cases/{case_id}/review")
            page.locator("#grade").wait_for()
            took_ms = [handle(page, "left nipple").evaluate(NUDGE) for _ in range(40)]
        print(f"\nKey press to new grade: median {statistics.median(took_ms):.0f} ms, most {max(took_ms):.0f} ms")


if __name__ == "__main__":
    main()
