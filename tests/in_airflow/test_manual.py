"""The manual's examples: each block that starts with a file's name is written, and each console session replayed."""

import re
import shlex

import pytest
from airflow.dag_processing.dagbag import DagBag

from airflow_jm_provider.core.spec.settings import DagSettings
from tests.support import ROOT, cli, cli_json, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml|python")], ids=lambda page: page.name)
def test_the_examples_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written = {re.match(r"# (\S+)\n", block)[1]: block for block in blocks(page, "yaml|python")}
    write(tmp_path, written)
    if any(name.endswith(".yml") for name in written):
        assert cli_json("validate", "dags")["errors"] == []
    if any(name.endswith(".py") for name in written):
        bag = DagBag(tmp_path / "dags")
        assert bag.dags and not bag.import_errors
    for session in blocks(page, "console"):
        command, _, expected = session.partition("\n")
        assert cli(*shlex.split(command)[2:])[1] == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_airflow_setting_is_listed():
    text = (ROOT / "docs/documents.md").read_text("utf-8")
    assert [key for key in DagSettings.model_fields if f"`{key}`" not in text and not key.endswith("_callback")] == []
