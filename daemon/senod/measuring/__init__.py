"""The arithmetic by which a site measures the detector: hits against verdicts, intervals and drift."""
