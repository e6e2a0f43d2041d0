"""TPC-H's lineitem, orders and customer in a warehouse."""

import csv
import subprocess
import sys
from pathlib import Path

from airflow_jm_provider.hooks.warehouse import connect
from tests.trino_server import TPCH

MONEY = "DECIMAL(15, 2)"
TABLES = {
    "lineitem": f"l_orderkey BIGINT, l_partkey BIGINT, l_suppkey BIGINT, l_linenumber INTEGER, l_quantity {MONEY}, l_extendedprice {MONEY}, "
    f"l_discount {MONEY}, l_tax {MONEY}, l_returnflag VARCHAR(1), l_linestatus VARCHAR(1), l_shipdate DATE, l_commitdate DATE, "
    "l_receiptdate DATE, l_shipinstruct VARCHAR(25), l_shipmode VARCHAR(10), l_comment VARCHAR(44)",
    "orders": f"o_orderkey BIGINT PRIMARY KEY, o_custkey BIGINT, o_orderstatus VARCHAR(1), o_totalprice {MONEY}, o_orderdate DATE, "
    "o_orderpriority VARCHAR(15), o_clerk VARCHAR(15), o_shippriority INTEGER, o_comment VARCHAR(79)",
    "customer": "c_custkey BIGINT PRIMARY KEY, c_name VARCHAR(25), c_address VARCHAR(40), c_nationkey BIGINT, c_phone VARCHAR(15), "
    f"c_acctbal {MONEY}, c_mktsegment VARCHAR(10), c_comment VARCHAR(117)",
}


def load_tpch(warehouse, directory, scale=0.01):
    if warehouse.dialect == "trino":
        script = (TPCH / "trino/load.sql").read_text().replace("tpch.tiny", f'tpch."sf{scale}"')
        for statement in filter(str.strip, script.replace(".mart", f".{warehouse.connection['schema']}").split(";")):
            warehouse.raw(statement)
        return
    form = "parquet" if warehouse.dialect == "duckdb" else "csv"
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run(
        [generator, form, "-s", str(scale), f"--tables={','.join(TABLES)}", f"--output-dir={directory}"], check=True
    )
    for name, columns in TABLES.items():
        path = directory / f"{name}.{form}"
        if form == "parquet":
            warehouse.raw(f"CREATE VIEW {name} AS FROM '{path}'")
            continue
        warehouse.raw(f"CREATE TABLE {name} ({columns})")
        with connect("warehouse") as db, db.transaction(), path.open() as file:
            cursor, header = db.connection.cursor(), next(file)
            if warehouse.dialect == "postgres":
                with cursor.copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
                    copy.write(file.read())
                db.run(f"ANALYZE {name}")
            else:
                marks = ", ".join(["?" if warehouse.dialect == "sqlite" else "%s"] * len(header.split(",")))
                cursor.executemany(f"INSERT INTO {name} VALUES ({marks})", list(csv.reader(file)))
