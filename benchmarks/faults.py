"""Send, correct and withdraw studies while harming every part, then audit the PACS. Exits with 1 on any harm.

python benchmarks/faults.py [--studies 1000] [--faults 300] [--seed 1] [--broker embedded] [--keep DIR]
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import measures  # noqa: F401 - puts tests/ on the path
from support.faults import fault_run

EVENTS = (
    "process_exited",
    "job_retried",
    "job_taken",
    "image_repeated",
    "clock_set_back",
    "step_crashed",
    "unexpected_error",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1, help="fixes the studies and the faults, not their timing")
    parser.add_argument("--broker", choices=("redis", "embedded"), default="redis")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which the log and the data stay")
    asked, started = parser.parse_args(), time.monotonic()
    if asked.studies < 1 or asked.faults < 1:
        parser.error("give at least one study and one fault")
    with TemporaryDirectory() as temporary:
        folder = (asked.keep or Path(temporary) / "run").absolute()
        folder.mkdir(parents=True)
        audit = fault_run(
            folder,
            studies=asked.studies,
            faults=asked.faults,
            seed=asked.seed,
            with_redis=asked.broker == "redis",
            progress=lambda number: print(f"fault {number}", end="\r", file=sys.stderr),
        )
    faults = Counter({f"{harm} {target}": count for (harm, target), count in sorted(audit.faults.items())})
    print(f"{asked.studies} studies, {audit.images} images, {asked.broker} broker, {time.monotonic() - started:.0f} s")
    print(f"{faults.total()} faults:", ", ".join(f"{count} {name}" for name, count in faults.items()))
    print("log:", ", ".join(f"{audit.events[name]} {name}" for name in EVENTS))
    print("studies with a twist:", ", ".join(f"{count} {twist}" for twist, count in sorted(audit.twists.items())))
    print(f"{audit.wrong} results turned out wrong, {audit.failed} images reported as failed, {audit.repeats} resent")
    print(", ".join(f"{count} {name.replace('_', ' ')}" for name, count in audit.harm.items()))
    return any(audit.harm.values())


if __name__ == "__main__":
    sys.exit(main())
