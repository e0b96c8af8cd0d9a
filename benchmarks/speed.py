"""Time senod through each interface, beside a floor or a peer. Exits with 1 if a target is missed.

python benchmarks/speed.py [NAME...] [--broker embedded]

It needs Redis, Orthanc, DCMTK, two idle cores, and 16 GB free in TMPDIR, which must be on a real disk.
"""

import argparse
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from measures import analysis, commands, images, ledger, receiving, release, soak, stages
from measures.bench import Bench
from measures.inputs import Inputs

MEASURES = {
    "warm": images.warm,
    "stages": stages.stages,
    "syntaxes": images.syntaxes,
    "api": images.api,
    "ingest": receiving.ingest,
    "web-ingest": receiving.web_ingest,
    "senders": receiving.senders,
    "latency": analysis.latency,
    "scaling": analysis.scaling,
    "costs": analysis.costs,
    "marks": images.marks,
    "images": commands.images_a_study,
    "ledger": ledger.growth,
    "files": ledger.kept_files,
    "soak": soak.soak,
    "commands": release.commands,
    "calls": release.calls,
    "receiving": release.receiving,
    "large-ledger": release.large_ledger,
    "exams": release.exams,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(MEASURES)}; all by default")
    parser.add_argument("--broker", choices=("redis", "embedded"), default="redis")
    asked, is_missed = parser.parse_args(), False
    if unknown := set(asked.names) - MEASURES.keys():
        parser.error(f"no measure is named {', '.join(unknown)}")
    with TemporaryDirectory() as kept:
        for name in asked.names or MEASURES:
            started = time.monotonic()
            with TemporaryDirectory() as folder, ExitStack() as stack:
                bench = Bench(stack, Path(folder), Inputs(Path(kept)), with_redis=asked.broker == "redis")
                figures = list(MEASURES[name](bench))
            print(f"{name} ({time.monotonic() - started:.0f} s)")
            for figure in figures:
                verdict = f"  [{'met' if figure.is_met else 'MISSED'}: {figure.target}]" if figure.target else ""
                print(f"  {figure.text}{verdict}", flush=True)
            is_missed |= not all(figure.is_met for figure in figures)
    return is_missed


if __name__ == "__main__":
    sys.exit(main())
