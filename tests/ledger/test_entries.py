"""mypy trusts what the entries declare, so that must be what the ledger has."""

from contextlib import closing

import pytest

from senod.ledger import entries
from senod.ledger.database import Ledger

TABLES = {
    entries.CaseEntry: "cases",
    entries.ImageEntry: "images",
    entries.ClaimEntry: "claims",
    entries.JobEntry: "jobs",
    entries.StoredResult: "results",
    entries.DeliveryEntry: "deliveries",
    entries.Acknowledgement: "acknowledgements",
    entries.AuditEntry: "actions",
    entries.VerdictEntry: "verdicts",
    entries.WorklistEntry: "worklist_entries",
    entries.DriftEntry: "drifts",
    entries.TrashEntry: "trash",
    entries.FetchEntry: "fetches",
    entries.FetchQuery: "fetch_queries",
    entries.FetchStudy: "fetch_studies",
}
ADDED_BY_QUERIES = {"cases": {"place", "device"}, "images": {"survey"}, "claims": {"names_nobody"}}


@pytest.fixture(scope="module")
def columns(tmp_path_factory):
    with closing(Ledger(tmp_path_factory.mktemp("data") / "ledger.sqlite")) as ledger, ledger.transaction() as db:
        return {table: {row["name"] for row in db.execute(f"PRAGMA table_info({table})")} for table in TABLES.values()}


@pytest.mark.parametrize(("kind", "table"), TABLES.items())
def test_each_declared_attribute_is_a_column(columns, kind, table):
    assert kind.__annotations__.keys() - columns[table] == ADDED_BY_QUERIES.get(table, set())


def test_a_result_joined_with_its_delivery_loses_no_column(columns):
    assert not columns["results"] & columns["deliveries"]
