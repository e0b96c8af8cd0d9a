"""The steps of `senod analyze`: sort files into studies, run the pipeline on them, and write what came of it."""
