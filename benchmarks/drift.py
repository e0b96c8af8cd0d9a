"""Measure on simulated streams of exams how soon a device's drift is caught, and how often an alarm is false.

python benchmarks/drift.py
"""

import numpy as np

import measures  # noqa: F401 - it puts tests/support on the path
from senod_workers.learning.markdown import markdown_table
from support.streams import EXAMS_A_YEAR, exams_to_alarm, false_alarms

YEARS, CHANGES = 20, 100


def main():
    rng, rows = np.random.default_rng(2), []
    for measure, level in (("marks", 0.05), ("marks", 0.15), ("marks", 0.5), ("noise", 0.05), ("noise", 0.2)):
        name = f"{level} marks an image" if measure == "marks" else f"Noise that varies by {level:.0%} between exams"
        cells = [name, f"{false_alarms(measure, level, YEARS * EXAMS_A_YEAR, rng) / YEARS:.2f}"]
        for factor in (2, 0.5):
            waits = [exams_to_alarm(measure, level, factor, rng) for _ in range(CHANGES)]
            median, most = np.quantile(waits, [0.5, 0.9], method="higher")
            cells.append(f"{median:.0f} ({most:.0f})")
        rows.append(cells)
    print(markdown_table(["Device", "False alarms a year", "Exams to catch a doubling", "A halving"], rows))
    print(f"\nA year is {EXAMS_A_YEAR:,} exams. Waits are medians of {CHANGES} changes, with the 90th percentile.")


if __name__ == "__main__":
    main()
