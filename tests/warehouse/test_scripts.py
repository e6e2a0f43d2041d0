"""The scripts of `sql` activities, on each real engine."""

from datetime import datetime

import pytest

from airflow_jm_provider.core.cycles.times import zone
from airflow_jm_provider.core.templates.sql import fill_sql
from airflow_jm_provider.core.templates.statements import Syntax, split_statements
from airflow_jm_provider.hooks.scripts import run_script, syntax_of
from tests.unit.test_templates import TRICKY, rendered
from tests.warehouse.conftest import everywhere

#: Statements, and the notes that they leave.
SCRIPTS = {
    "sqlite": (
        [
            r"INSERT INTO note SELECT 'p; q' WHERE 'a_b' LIKE 'a\_b' ESCAPE '\'",
            "INSERT INTO note SELECT [a;'b] FROM (SELECT 'bracket' AS [a;'b]) /* it's; /* */",
            "CREATE TABLE go (n INT)",
            "CREATE TRIGGER t AFTER INSERT ON go\nBEGIN\n INSERT INTO note VALUES (CASE WHEN 1 THEN 'one' END);\n"
            " INSERT INTO note VALUES ('end;');\nEND",
            "-- it's; a comment\nINSERT INTO go VALUES (1)",
        ],
        ["p; q", "bracket", "one", "end;"],
    ),
    "postgres": (
        [
            r"INSERT INTO note SELECT 'p; q' WHERE 'a_b' LIKE 'a\_b' ESCAPE '\'",
            r"INSERT INTO note SELECT E'it\'s; 100%' AS a$b$ /* a /* nested; */ it's; */",
            "DO $body$ BEGIN INSERT INTO note VALUES ($$do; '$$); END $body$",
            "CREATE PROCEDURE p() LANGUAGE sql BEGIN ATOMIC INSERT INTO note VALUES (CASE WHEN true THEN 'one' END);"
            " INSERT INTO note VALUES ('two'); END",
            "CREATE TABLE go (n INT)",
            "CREATE RULE r AS ON INSERT TO go DO (INSERT INTO note VALUES ('a'); INSERT INTO note VALUES ('b'))",
            "CREATE FUNCTION f(begin INT) RETURNS INT LANGUAGE sql RETURN CASE WHEN true THEN 1 # 2 END",
            "CALL p()",
            "INSERT INTO go VALUES (f(1))",
        ],
        ["p; q", "it's; 100%", "do; '", "one", "two", "a", "b"],
    ),
    "duckdb": (
        [
            r"INSERT INTO note SELECT 'p; q' WHERE 'a_b' LIKE 'a\_b' ESCAPE '\'",
            r"INSERT INTO note SELECT E'it\'s; 100%' /* a /* nested; */ it's; */",
            "CREATE FUNCTION f(n) AS CASE WHEN n THEN $$do; '$$ END",
            """INSERT INTO note FROM (SELECT f(true) AS "a;'")""",
        ],
        ["p; q", "it's; 100%", "do; '"],
    ),
    "trino": (
        [
            r"INSERT INTO note SELECT 'p; q' WHERE 'a_b' LIKE 'a\_b' ESCAPE '\'",
            "WITH FUNCTION f(n BIGINT) RETURNS BIGINT BEGIN IF n > 0 THEN RETURN 1; END IF; RETURN 0; END SELECT f(1)",
            """-- it's; a comment\nINSERT INTO note SELECT CASE WHEN true THEN '$$;' END AS "a;'" /* /* */""",
        ],
        ["p; q", "$$;"],
    ),
    "mysql": (
        [
            r"""INSERT INTO note VALUES ('it\'s; 100%'), ("q\"; "), ('\\'), (1--1)""",
            "# it's; a comment\nCREATE TABLE go (`a;'` INT, begin INT, end INT)",
            "CREATE DEFINER = CURRENT_USER PROCEDURE IF NOT EXISTS p(n INT)\nBEGIN\n"
            " DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;\n DROP TABLE IF EXISTS nothing;\n"
            " again: WHILE n > 0 DO SET n = n - 1; IF n = 0 THEN INSERT INTO note VALUES (IF(n, 'x', 'loop')); END IF;"
            " END WHILE again;\n CASE n WHEN 0 THEN INSERT INTO note VALUES (CASE WHEN 1 THEN REPEAT('c', 2) END);"
            " END CASE;\n REPEAT SET n = n + 1; UNTIL n > 1 END REPEAT;\n"
            " INSERT INTO note SELECT begin FROM go WHERE end = 5 FOR UPDATE;\nEND",
            "CREATE TRIGGER t BEFORE INSERT ON go FOR EACH ROW IF NEW.end THEN INSERT INTO note VALUES ('if'); END IF",
            "CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN IF(1, 1, 0)",
            "BEGIN NOT ATOMIC CALL p(2); INSERT INTO go VALUES (1, 1, f()); END",
            "/*!50000 INSERT INTO note VALUES ('versioned') */",
        ],
        ["it's; 100%", 'q"; ', "\\", "2", "loop", "cc", "if", "versioned"],
    ),
}


@pytest.fixture
def run(warehouse):
    warehouse.sql("CREATE TABLE note (words VARCHAR(99))")

    def execute(script, value="", timezone="UTC"):
        text = rendered(script, value)
        syntax = syntax_of("warehouse", text.plain())
        statements = [fill_sql(text, syntax, statement) for statement in split_statements(text.text, syntax)]
        run_script("warehouse", statements, datetime(2026, 3, 9, tzinfo=zone(timezone)))
        notes = sorted(row[0] for row in warehouse.sql("SELECT words FROM note"))
        warehouse.sql("DELETE FROM note")
        return notes

    return execute


@everywhere
def test_a_script_is_split_as_its_engine_reads_it(warehouse, run):
    statements, notes = SCRIPTS[warehouse.dialect]
    script = ";\n".join(statements) + ";;\n-- the end; isn't it"
    assert split_statements(script, Syntax.of(warehouse.dialect)) == statements
    assert run(script) == sorted(notes)


@everywhere
def test_a_value_stays_text(run):
    for value in [*TRICKY, "\\'); DROP TABLE note; --"]:
        assert run("INSERT INTO note VALUES ('{{v}}'), ({{v}}) -- {{v}}", value) == [value] * 2


@pytest.mark.parametrize("new_warehouse", ["mysql"], indirect=True)
def test_mysqls_delimiter_lines(run):
    script = "DELIMITER $$\r\nCREATE PROCEDURE p() BEGIN INSERT INTO note VALUES ('$$'); END$$\ndelimiter ;\nCALL p();"
    assert run(script) == ["$$"]


@pytest.mark.parametrize("new_warehouse", ["postgres"], indirect=True)
def test_the_server_says_what_a_backslash_means(warehouse, run):
    warehouse.sql(f"ALTER DATABASE {warehouse.connection['schema']} SET standard_conforming_strings = off")
    assert run(r"INSERT INTO note VALUES ('a\'; b'), ('{{v}}')", "\\'") == ["\\'", "a'; b"]


@pytest.mark.parametrize("new_warehouse", ["postgres", "mysql"], indirect=True)
@pytest.mark.parametrize("timezone", ["Asia/Shanghai", "+08:00"])
def test_a_date_is_the_day_in_the_pipelines_zone(warehouse, run, timezone):
    kind, of_epoch = {"postgres": ("timestamptz", "to_timestamp"), "mysql": ("timestamp", "from_unixtime")}[
        warehouse.dialect
    ]
    warehouse.sql(f"CREATE TABLE event (name VARCHAR(9), moment {kind})")
    midnight = int(datetime(2026, 3, 9, tzinfo=zone(timezone)).timestamp())
    for name, seconds in {"before": -1, "first": 0, "last": 86399, "after": 86400}.items():
        warehouse.sql(f"INSERT INTO event VALUES ('{name}', {of_epoch}({midnight + seconds}))")
    script = "INSERT INTO note SELECT name FROM event WHERE moment >= '${DATE}' AND moment < '${DATE+1}'"
    assert run(script, timezone=timezone) == ["first", "last"]


@pytest.mark.parametrize("new_warehouse", ["sqlite", "postgres", "mysql", "duckdb"], indirect=True)
def test_a_script_runs_whole_or_not_at_all(run):
    with pytest.raises(Exception, match="nowhere"):
        run("INSERT INTO note VALUES ('half'); DELETE FROM nowhere")
    assert run("INSERT INTO note VALUES ('whole')") == ["whole"]


def test_other_engines_are_split_by_their_own_backslash():
    assert split_statements(r"select '\', 'p; q'; select 2;", Syntax.of("oracle")) == [
        r"select '\', 'p; q'",
        "select 2",
    ]
    assert split_statements(r"select '\'; q'; -- x", Syntax.of("snowflake"))[0].startswith(r"select '\'; q'")
