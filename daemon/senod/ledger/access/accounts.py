"""The console's named accounts."""

import sqlite3
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, Field

from senod.errors import SetupError
from senod.ledger.access.roles import Role
from senod.ledger.database import Db


@dataclass(frozen=True)
class Account:
    """Someone who may log in to the console."""

    name: str
    full_name: str
    roles: frozenset[Role]
    password_hash: str = field(repr=False)


class AccountOrder(BaseModel, frozen=True, extra="forbid"):
    """An order to add, change or remove an account.

    It carries a hash, so that no password travels. A change leaves alone what it does not give.
    """

    action: Literal["add_user", "change_user", "remove_user"]
    name: str
    full_name: str | None = None
    roles: list[Role] | None = None
    password_hash: str | None = Field(None, repr=False)


def find(db: Db, name: str) -> Account | None:
    """Return the account with this name."""
    row = db.execute("SELECT * FROM accounts WHERE name = ?", (name,)).fetchone()
    return _account(row) if row else None


def every(db: Db) -> list[Account]:
    """Return all accounts, by name."""
    return [_account(row) for row in db.execute("SELECT * FROM accounts ORDER BY name")]


def carry_out(db: Db, order: AccountOrder) -> str:
    """Apply the order and return what was done. Raise `SetupError` if the name is taken, or unknown."""
    values = order.model_dump() | {"roles": " ".join(sorted(set(order.roles))) if order.roles else None}
    if order.action == "add_user":
        if find(db, order.name):
            raise SetupError("an account has that name already")
        db.execute("INSERT INTO accounts VALUES (:name, :full_name, :roles, :password_hash)", values)
        return "added"
    if not find(db, order.name):
        raise SetupError("no account has that name")
    if order.action == "remove_user":
        db.execute("DELETE FROM accounts WHERE name = :name", values)
        return "removed"
    db.execute(
        """UPDATE accounts SET full_name = coalesce(:full_name, full_name), roles = coalesce(:roles, roles),
           password_hash = coalesce(:password_hash, password_hash) WHERE name = :name""",
        values,
    )
    return "changed"


def _account(row: sqlite3.Row) -> Account:
    return Account(row["name"], row["full_name"], frozenset(map(Role, row["roles"].split())), row["password_hash"])
