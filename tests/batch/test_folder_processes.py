"""The processes of `senod analyze`."""

import asyncio
import errno
import os
from dataclasses import replace
from functools import partial
from itertools import repeat

import pytest

from senod.commands.analyze import host
from senod.settings.loading import load_settings
from senod_workers.batch.run import StepPool
from senod_workers.reasons import Reason


def answers(*calls, **options):
    async def run():
        with StepPool(replace(host(load_settings(None)), processes=1), **options) as processes:
            return await processes.each(processes.attempt, calls)

    return asyncio.run(run())


def test_a_call_that_dies_hangs_or_raises_costs_only_its_own_answer():
    calls = partial(os._exit, 1), partial(sum, repeat(0)), partial(int, "x"), partial(abs, -2)
    assert answers(*calls, cpu_seconds_a_call=0.3) == [Reason.WORKER_LOST, Reason.WORKER_LOST, Reason.INTERNAL_ERROR, 2]


class CountsItsPickles(list):
    pickles = 0

    def __reduce__(self):
        self.pickles += 1
        return list, (list(self),)


def test_a_process_gets_the_held_object_once_and_so_does_one_that_replaces_it():
    held = CountsItsPickles([1, 2])
    assert answers(*[partial(sum, held)] * 3, partial(sum, [5]), held=held) == [3, 3, 3, 5] and held.pickles == 1
    assert answers(partial(os._exit, 1), *[partial(sum, held)] * 3, held=held) == [Reason.WORKER_LOST, 3, 3, 3]


def test_a_full_disk_stops_the_run():
    with pytest.raises(OSError, match="No space"):
        answers(partial(exec, f"raise OSError({errno.ENOSPC}, 'No space left on device')"))


def test_every_core_is_used_unless_the_settings_give_a_number(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(12)), raising=False)
    assert host(load_settings(None)).processes == 12
    monkeypatch.setenv("SENOD_WORKERS__PROCESSES", "3")
    assert host(load_settings(None)).processes == 3
