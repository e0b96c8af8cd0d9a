"""The steps of `senod analyze`: sort files into studies, run the pipeline on them, and write what came of it."""

from senod_workers.batch.preview import write_preview

__all__ = ["write_preview"]
