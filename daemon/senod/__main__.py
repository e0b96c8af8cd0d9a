from senod.cli import app

app(prog_name="senod")
