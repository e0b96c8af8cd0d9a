"""Run the command line as `python -m senod`."""

from senod.cli import app

app(prog_name="senod")
