"""Measure the daemon against its speed targets, each beside its baseline. Exits with 1 if one is missed.

python benchmarks/speed.py [NAME...] [--broker embedded]

It needs Redis, Orthanc, DCMTK, two idle cores, and 16 GB free in TMPDIR, which must be on a real disk.
"""

import argparse
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from measures import analysis, ledger, receiving, soak
from measures.bench import Bench

MEASURES = {
    "ingest": receiving.ingest,
    "senders": receiving.senders,
    "latency": analysis.latency,
    "scaling": analysis.scaling,
    "ledger": ledger.growth,
    "soak": soak.soak,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(MEASURES)}; all by default")
    parser.add_argument("--broker", choices=("redis", "embedded"), default="redis")
    asked, is_missed = parser.parse_args(), False
    if unknown := set(asked.names) - MEASURES.keys():
        parser.error(f"no measure is named {', '.join(unknown)}")
    with TemporaryDirectory() as images:
        for name in asked.names or MEASURES:
            started = time.monotonic()
            with TemporaryDirectory() as folder, ExitStack() as stack:
                bench = Bench(stack, Path(folder), Path(images), with_redis=asked.broker == "redis")
                figures = list(MEASURES[name](bench))
            print(f"{name} ({time.monotonic() - started:.0f} s)")
            for figure in figures:
                verdict = f"  [{'met' if figure.is_met else 'MISSED'}: {figure.target}]" if figure.target else ""
                print(f"  {figure.text}{verdict}", flush=True)
            is_missed |= not all(figure.is_met for figure in figures)
    return is_missed


if __name__ == "__main__":
    sys.exit(main())
