"""Whether a thousand studies leave anything behind."""

import time
from typing import NamedTuple

from measures.bench import Figure, await_finished, store
from support.images import miniature, save

STUDIES, BATCH = 1000, 100
MOST_GROWTH = 1.05


class Use(NamedTuple):
    memory_mb: int
    threads: int
    descriptors: int


def soak(bench):
    """Each study has its own association, and is analysed, reported, delivered and expired."""
    file, pacs = save(miniature(), bench.folder), bench.storescp("--ignore", "--max-pdu", "131072")
    daemon = bench.daemon(2, receiver={"quiet_seconds": 0}, retention={"days": 0}, destinations=[pacs.destination])
    groups = {"daemon": [daemon.family()[0], daemon.child("coordinator")]}
    groups["workers"] = [daemon.child("worker"), *daemon.child("worker").children()]
    uses = {name: [] for name in groups}
    for sent in range(BATCH, STUDIES + 1, BATCH):
        for _ in range(BATCH):
            store(daemon.port, [file], TCP_NODELAY="1")
        await_finished(daemon, sent)
        for name, processes in groups.items():
            uses[name].append(_at_rest(processes))
    for name, (first, *_, last) in uses.items():
        changes = ", ".join(f"{field} {a} to {b}" for field, a, b in zip(Use._fields, first, last, strict=True))
        is_flat = last.memory_mb <= MOST_GROWTH * first.memory_mb
        is_flat &= last.threads <= first.threads and last.descriptors <= first.descriptors
        text = f"{name}, from study {BATCH} to {STUDIES}: {changes}"
        yield Figure(text, "no more threads or descriptors, and memory within 5%", is_flat)
        yield Figure(f"{name}, MB after each {BATCH}: {' '.join(str(use.memory_mb) for use in uses[name])}")


def _at_rest(processes):
    """Return the least of each over 3 s, which leaves out the files and connections of a moment."""
    samples = []
    for _ in range(6):
        each = [(p.memory_info().rss // 10**6, p.num_threads(), p.num_fds()) for p in processes]
        samples.append([sum(values) for values in zip(*each, strict=True)])
        time.sleep(0.5)
    return Use(*(min(values) for values in zip(*samples, strict=True)))
