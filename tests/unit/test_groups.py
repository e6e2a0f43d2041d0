"""Task groups and `forEach`."""

import time

import jsonschema
import pytest
import yaml

from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.inputs import with_inputs
from airflow_jm_provider.core.spec.schema import json_schema
from tests.support import catalog_of, cli_json, files, pipeline

HEAD = 'metadata: {name: p}\nspec:\n  trigger: {cronExpression: "0 2 * * *"}\n  activities:\n'
NESTED = """\
    - {name: start, type: empty}
    - name: region
      type: group
      forEach: [eu, {name: us, x: 1}]
      as: region
      dependsOn: {activities: [start]}
      activities:
        - {name: start, type: empty}
        - {name: copy, type: empty, forEach: [sales.orders, no], dependsOn: {activities: [start]}}
    - name: publish
      type: group
      dependsOn: {activities: [region.eu], pipelines: [{dagId: other}]}
      activities:
        - {name: "to_{{item}}", type: shell, command: "send {{ item }} {{ds}}", env: {TO: "{{item}}"}, forEach: [web, ftp]}
    - {name: end, type: empty, dependsOn: {activities: [publish, region]}}
"""


def test_groups_and_lists_become_tasks_named_as_in_airflow(folder):
    made = catalog_of(folder({"p.pipeline.yml": HEAD + NESTED}))["p"]
    copies = {region: {f"region.{region}.copy.sales_orders", f"region.{region}.copy.no"} for region in ("eu", "us")}
    assert {task: set(upstream) for task, upstream in made.tasks.items()} == {
        "start": set(),
        **{f"region.{region}.start": {"start"} for region in copies},
        **{task: {f"region.{region}.start"} for region in copies for task in copies[region]},
        "publish.wait_for_upstreams": copies["eu"],
        "publish.to_web": {"publish.wait_for_upstreams"},
        "publish.to_ftp": {"publish.wait_for_upstreams"},
        "end": {"publish.to_web", "publish.to_ftp", *copies["eu"], *copies["us"]},
    }
    assert made.groups["region.eu"] == {"region.eu.start", *copies["eu"]}
    assert [(wait.checker, wait.dag_id) for wait in made.waits] == [("publish.wait_for_upstreams", "other")]
    ftp = made.document.model.spec.activities[-2]
    assert (ftp.command, ftp.env) == ("send ftp {{ds}}", {"TO": "ftp"})
    assert Document.restore(made.document.dump()).model == made.document.model


def test_an_entry_reaches_arguments_and_sql_files(folder):
    text = """\
    - {name: call, type: python, callable: a.b, args: {n: "{{item.n}}", t: "{{item.t}}"}, forEach: [{n: 5, t: [x]}]}
    - {name: load, type: sql, connection: c, path: q.sql, forEach: [eu]}
"""
    document = catalog_of(folder({"p.pipeline.yml": HEAD + text, "q.sql": "DELETE FROM t_{{item}}"}))["p"].document
    call, load = document.model.spec.activities
    assert (call.name, call.args, document.sql_of(load)) == ("call.5", {"n": 5, "t": ["x"]}, "DELETE FROM t_eu")


def test_the_schema_takes_what_the_loader_takes():
    document = yaml.safe_load(HEAD + NESTED)
    document["spec"]["trigger"] |= {"lagDays": 1, "assets": ["s3://a", {"uri": "s3://b", "name": "b"}]}
    jsonschema.validate(document, json_schema())
    document["spec"]["activities"][1]["activities"][0]["command"] = "ls"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, json_schema())


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        ("{name: b, type: shell}", "`command` is missing"),
        ("{name: b, type: empty, dependsOn: {activities: [nobody]}}", "no activity is named `nobody`"),
        ("{name: b, type: group, dependsOn: {activities: [no]}, activities: [{name: c, type: empty}]}", "named `no`"),
        ("{name: b, type: group, activities: []}", "`activities` is empty"),
        ("{name: b.c, type: group, activities: [{name: c, type: empty}]}", "must be one word"),
        ("{name: b, type: group, pool: x, activities: [{name: c, type: empty}]}", "unknown key `pool`"),
        ("{name: a, type: empty}", "a group is named `g.a` too"),
        ("{name: b, type: empty, forEach: eu}", "`forEach` must be a list"),
        ("{name: b, type: empty, forEach: [x, x]}", "two activities are named `g.b.x`"),
        ("{name: b, type: shell, command: 'ls {{item.nam}}', forEach: [{name: x}]}", "did you mean `name`?"),
        ("{name: b, type: shell, command: 'ls {{item}}', forEach: [{name: x}]}", "is not text"),
        ("{name: b, type: shell, command: 'ls {{item}}'}", "is not a parameter"),
        ("{name: b, type: shell, command: ls, env: {A-B: x}}", "ASCII letters"),
        ("{name: b, type: shell, command: ls, env: {A: '${yyyy-ww}'}}", "not a date variable"),
        ("{name: b, type: empty, as: x}", "`as` names the entry"),
        ("{name: b, type: empty, shell: ls}", "unknown key `shell`"),
        ("just text", "needs a `name` and a `type`"),
    ],
)
def test_a_fault_is_shown_where_it_is_written(folder, faulty, message):
    text = f"    - name: g\n      type: group\n      activities:\n      - {{name: a, type: empty, forEach: [x, y, z]}}\n      - {faulty}\n"
    errors = Folder(folder({"p.pipeline.yml": HEAD + text})).load().errors
    assert [(error.line, message in error.message) for error in errors] == [(9, True)], errors


def test_a_group_cannot_wait_for_what_follows_it(folder):
    text = """\
    - {name: g, type: group, activities: [{name: a, type: empty}, {name: b, type: empty, dependsOn: {activities: [x]}}]}
    - {name: x, type: empty, dependsOn: {activities: [g.a]}}
"""
    (error,) = Folder(folder({"p.pipeline.yml": HEAD + text})).load().errors
    assert "a group that waits for what follows it: g > x > g" in error.message


def test_lists_within_lists_are_refused_at_the_limit(folder):
    activity = {"name": "a", "type": "empty"}
    for n in range(6):
        activity = {"name": "g", "type": "group", "forEach": list(range(100)), "as": f"n{n}", "activities": [activity]}
    started = time.process_time()
    (error,) = Folder(folder(files(pipeline("p", activities=[activity])))).load().errors
    assert "more than 5,000 activities" in error.message and time.process_time() - started < 5


@pytest.mark.parametrize(
    ("wait", "message"),
    [
        ({"group": "region.eu"}, None),
        ({"group": "regio"}, "has no task group `regio`; did you mean `region`?"),
        ({"name": "region"}, "it is a task group, so write `group`"),
        ({"name": "end", "group": "region"}, "write either"),
    ],
)
def test_a_wait_on_a_group_is_checked(folder, wait, message):
    down = pipeline("down", dependsOn={"externalActivities": [{"pipelineName": "p", **wait}]})
    errors = cli_json("validate", folder({"p.pipeline.yml": HEAD + NESTED, **files(down)}))["errors"]
    assert [message in error["message"] for error in errors] == ([True] if message else [])


def test_a_table_finds_the_copy_that_writes_its_source(folder):
    load = {"name": "load", "type": "empty", "forEach": ["eu"], "dataOutputs": ["sales_{{item}}"]}
    spec = {"tableType": "fact", "connection": "c", "trigger": {"cronExpression": "@daily"}, "primaryKey": "id"}
    spec |= {"sources": [{"name": "s", "table": "sales_eu"}], "fields": [{"name": "id", "type": "int"}]}
    table = {"kind": "LogicalTable", "metadata": {"name": "t"}, "spec": spec}
    dags = Folder(folder(files(pipeline("p", activities=[load]), table, pipeline("other"))))
    assert {document.dag_id for document in with_inputs(dags, dags.load(["t.table.yml"])).documents} == {"t", "p"}
