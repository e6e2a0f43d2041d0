"""One empty database for each test, on each engine, reached through Airflow's own hooks."""

import json
import os
from datetime import date
from uuid import uuid4

import pytest

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.built_in import BUILT_IN
from airflow_jm_provider.core.tables.compute.materialise import materialise
from airflow_jm_provider.core.tables.records.choice import choose_fields
from airflow_jm_provider.core.tables.records.entries import Staleness
from airflow_jm_provider.core.tables.records.store import records_reader
from airflow_jm_provider.hooks.warehouse import connect
from tests.engines import scratch_warehouse
from tests.retail import Retail
from tests.support import catalog_of, write

DAYS = [date(2026, 3, day) for day in (1, 2, 3)]
RAW = """
CREATE TABLE ods_user (id BIGINT, email VARCHAR(40), region VARCHAR(40));
CREATE TABLE ods_order (id BIGINT, user_id BIGINT, channel VARCHAR(40), order_date VARCHAR(10), listed BIGINT);
CREATE TABLE ods_payment (order_id BIGINT, amount DOUBLE PRECISION, fee DOUBLE PRECISION, void INTEGER);
INSERT INTO ods_user VALUES (1, 'a@example.com', 'north'), (2, 'b@example.com', '南'), (3, NULL, NULL);
INSERT INTO ods_order VALUES (1, 1, 'app', '2026-03-01', 11), (2, 2, 'web', '2026-03-01', 21), (3, NULL, 'app', '2026-03-01', 31),
  (4, 1, 'web', '2026-03-02', 41), (5, 3, 'app', '2026-03-02', 51), (6, 1, 'app', '2026-03-03', 61),
  (7, NULL, NULL, '2026-03-03', 71), (NULL, 9, 'app', '2026-03-03', 81);
INSERT INTO ods_payment VALUES (1, 10.25, 1, 0), (2, 20, 2, 0), (2, 99, 9, 1), (3, 30, 3, 0), (5, 50.25, 5, 0), (6, 60, 6, 0), (7, 70, 7, 0)
"""
RAW_TABLES = ("ods_user", "ods_order", "ods_payment")


class Warehouse:
    def __init__(self, root, connection, raw=RAW):
        self.root, self.connection, self.dialect = root, connection, connection["conn_type"]
        self.tables = {}
        for statement in filter(None, raw.split(";")):
            self.sql(statement)

    def use(self):
        os.environ["AIRFLOW_CONN_WAREHOUSE"] = json.dumps(self.connection)

    def sql(self, statement):
        """Double quotes mark names on every engine."""
        return self.raw(statement.replace('"', "`") if self.dialect == "mysql" else statement)

    def raw(self, statement):
        self.use()
        with connect("warehouse") as db, db.transaction():
            return db.run(statement)

    def create(self, name, columns, rows):
        self.raw(f"CREATE TABLE {name} ({', '.join(f'{column} {kind}' for column, kind in columns.items())})")
        values = f"VALUES {', '.join(f'({row})' for row in rows)}"
        if self.dialect == "trino":  # it casts no text by itself
            casts = ", ".join(f"CAST({column} AS {kind})" for column, kind in columns.items())
            values = f"SELECT {casts} FROM ({values}) AS v ({', '.join(columns)})"
        if rows:
            self.raw(f"INSERT INTO {name} {values}")

    def rows(self, statement):
        """In a form that is the same whichever types the database chose."""

        def plain(value):
            return (
                value
                if value is None or isinstance(value, str)
                else str(value)
                if isinstance(value, date)
                else float(value)
            )

        return sorted((tuple(map(plain, row)) for row in self.sql(statement)), key=repr)

    def define(self, files):
        self.tables = catalog_of(write(self.root / uuid4().hex, files)).tables

    def run_node(self, node, day, log=lambda text: None, last=None, **options):
        """With `last`, all the dates up to it are one batch."""
        schedule = node.table.spec.trigger.schedule
        clocks = [Clock.of(schedule, fire) for fire in schedule.cycles_of_dates(day, last or day)]
        with connect("warehouse", log) as db:
            materialise(db, node, clocks, **options)

    def batch(self, *names, days=DAYS, fields=None, **options):
        self.build(*names, days=days[:1], fields=fields, last=days[-1], **options)

    def build(self, *names, days=DAYS, fields=None, **options):
        self.use()
        for table in (self.tables[name] for name in names or ("dim_user", "fct_order", "dws_user")):
            for day in days:
                for node in table.nodes_holding(fields or table.fields):
                    self.run_node(node, day, **options)

    def repair(self, *names):
        """Reruns the nodes of what is stale, as `--stale` does."""
        for table in (self.tables[name] for name in names):
            for day in DAYS:
                staleness = self.staleness()
                if stale := staleness.on(table, day):
                    self.build(table.dag_id, days=[day], fields=choose_fields(table, [day], stale, staleness))

    def staleness(self):
        self.use()
        return Staleness(records_reader(connect), self.tables.values(), DAYS[0], DAYS[-1])

    def stale(self, name):
        found = self.staleness().by_field(self.tables[name], DAYS)
        return {field: {day.day: cause for day, cause in dates.items()} for field, dates in found.items()}


def only(*engines):
    return pytest.mark.parametrize("new_warehouse", engines, indirect=True)


everywhere = only(*BUILT_IN)
# A node takes seconds on Trino, so only the tests that ask for it run there, unless JM_TRINO_ALL is set.
USUAL = [name for name in BUILT_IN if name != "trino" or os.environ.get("JM_TRINO_ALL")]
with_schemas = only(*(name for name in USUAL if name != "sqlite"))


@pytest.fixture(params=USUAL)
def new_warehouse(request, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", "")

    def make(raw=RAW):
        manager = scratch_warehouse(request.param, tmp_path)
        connection = manager.__enter__()
        request.addfinalizer(lambda: manager.__exit__(None, None, None))
        return Warehouse(tmp_path, connection, raw)

    return make


@pytest.fixture
def warehouse(new_warehouse):
    return new_warehouse()


@pytest.fixture
def empty_warehouse(new_warehouse):
    return new_warehouse(raw="")


@pytest.fixture
def retail(warehouse):
    retail = Retail()
    warehouse.define(retail.files)
    warehouse.build()
    return retail
