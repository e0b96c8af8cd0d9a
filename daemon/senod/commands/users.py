"""`senod user`: the console's accounts."""

import re
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from senod.commands.common import Config, command
from senod.errors import SetupError
from senod.ledger.access.roles import Role

if TYPE_CHECKING:
    from senod.settings.loading import Settings

app = typer.Typer(no_args_is_help=True, help="Manage the console's accounts.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="What the person logs in with.")]
FullName = Annotated[str | None, typer.Option(help='As signed reports name the person: "Family, Given".')]
_ROLE = typer.Option("--role", case_sensitive=False, help="Give it twice for both.")


@app.command()
def add(name: Name, roles: Annotated[list[Role], _ROLE], full_name: FullName = None, config: Config = None) -> None:
    """Add an account. The password is asked for, or read from standard input."""
    with command(config) as settings:
        name = _login_name(name)
        full_name = _full_name(full_name or name)
        password_hash = _new_password_hash()
        _give_order(settings, "add_user", name=name, full_name=full_name, roles=roles, password_hash=password_hash)


@app.command()
def password(name: Name, config: Config = None) -> None:
    """Set a new password, which ends the account's sessions."""
    with command(config) as settings:
        _give_order(settings, "change_user", name=_login_name(name), password_hash=_new_password_hash())


@app.command()
def change(
    name: Name, roles: Annotated[list[Role] | None, _ROLE] = None, full_name: FullName = None, config: Config = None
) -> None:
    """Change an account's roles or full name."""
    with command(config) as settings:
        if not (roles or full_name):
            raise SetupError("give --role or --full-name")
        full_name = _full_name(full_name) if full_name else None
        _give_order(settings, "change_user", name=_login_name(name), full_name=full_name, roles=roles)


@app.command()
def remove(name: Name, config: Config = None) -> None:
    """Remove an account and end its sessions. What it signed stays."""
    with command(config) as settings:
        _give_order(settings, "remove_user", name=_login_name(name))


@app.command(name="list")
def list_accounts(config: Config = None) -> None:
    """List the accounts."""
    from senod.ledger.access import accounts
    from senod.ledger.database import read_only
    from senod.storage.spool import Spool

    with command(config) as settings, read_only(Spool(settings.data_dir).ledger) as db:
        lines = [f"{a.name:24} {', '.join(sorted(a.roles)):20} {a.full_name}" for a in accounts.every(db)]
    typer.echo("\n".join(lines) or "No accounts yet: add one with `senod user add`.")


def _login_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name := name.strip().casefold()):
        raise SetupError("a name has up to 64 letters, digits and . _ - @, and no space")
    return name


def _full_name(name: str) -> str:
    if not (name := name.strip()) or len(name.encode()) > 64 or not name.isprintable() or set(name) & set("\\=^"):
        raise SetupError("a full name takes up to 64 bytes, and has no \\, = or ^")
    return name


def _new_password_hash() -> str:
    from senod.console.auth.passwords import hash_password

    if sys.stdin.isatty():
        return hash_password(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return hash_password(sys.stdin.readline().rstrip("\r\n"))


def _give_order(settings: "Settings", action: str, **fields: object) -> None:
    from senod.ledger.access.accounts import AccountOrder
    from senod.operations.control import control

    order = AccountOrder.model_validate({"action": action, **fields})
    with control(settings, may_create=order.action == "add_user") as give:
        typer.echo(f"{order.name}: {give(order)}")
