"""The manual's examples load, its commands parse and print what it shows, and its links lead somewhere."""

import re
import shlex
from datetime import date

import pytest
from airflow.cli.cli_parser import get_parser
from airflow.dag_processing.dagbag import DagBag

from airflow_jm_provider.core.cycles.dates import Span
from airflow_jm_provider.core.engines.sqlite import Sqlite
from airflow_jm_provider.core.spec.settings import DagSettings
from airflow_jm_provider.core.status.grid import folded_roots
from airflow_jm_provider.core.status.report import Report
from airflow_jm_provider.core.status.selection import due_cycles
from airflow_jm_provider.core.status.verdicts import Verdicts
from tests.manual import PAGES, TUTORIAL, Command, File, blocks, steps
from tests.support import ROOT, catalog_of, chain, cli, cli_json, files, pipeline, utc, write
from tests.unit.simulated import Simulated

README = ROOT / "README.md"


def pages_with(pattern):
    pages = [page for page in PAGES if re.search(pattern, page.read_text("utf-8"), re.M)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def steps_of(page, kind):
    return [step for step in steps(page.read_text("utf-8")) if isinstance(step, kind)]


@pages_with(r"^```(yaml|python)")
def test_the_examples_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written = dict(steps_of(page, File))
    write(tmp_path, written)
    if any(name.endswith(".yml") for name in written):
        assert cli_json("validate", "dags")["errors"] == []
    if any(name.endswith(".py") for name in written):
        bag = DagBag(tmp_path / "dags")
        assert bag.dags and not bag.import_errors
    if page != TUTORIAL:  # its commands need a running Airflow: see tests/deployment
        for command in steps_of(page, Command):
            assert cli(*shlex.split(command.line)[1:])[1] == command.shown


def test_the_readme_shows_what_the_tutorial_prints():
    shown = steps_of(README, Command)
    assert shown and set(shown) <= set(steps_of(TUTORIAL, Command))


def test_the_bad_night_is_shown_as_status_prints_it(folder, mocker):
    start = {"startDate": "2026-03-02"}  # the firing for March 1
    documents = [
        pipeline("clicks", "0 * * * *", trigger={"startDate": "2026-03-01T01:00"}),
        pipeline("orders", activities=chain("load"), trigger=start),
        pipeline("report", "0 5 * * *", waits=["clicks", "orders"], trigger=start),
    ]
    world = Simulated(catalog_of(folder(files(*documents))))
    cycles = due_cycles(world.catalog.pipelines.values(), [Span(date(2026, 3, 1), date(2026, 3, 3))], world.now)
    outage = [("clicks", utc(f"2026-03-02T0{hour}:00")) for hour in (6, 7, 8)]
    for cycle in sorted(set(cycles) - set(outage), key=lambda cycle: cycle[1]):
        world.execute(cycle, failing=["load"] if cycle == ("orders", utc("2026-03-04T02:00")) else [])
    world.execute(("orders", utc("2026-03-02T02:00")))
    verdicts = Verdicts(world.catalog, world)
    verdicts.load(cycles)
    report = Report(verdicts).describe(cycles, folded_roots)
    answer = {"from": "2026-03-01", "to": "2026-03-03", "unresolved": [], **report}
    mocker.patch("airflow_jm_provider.cli.deployment.get", return_value=answer)

    [session] = blocks((ROOT / "docs/mend-a-bad-night.md").read_text("utf-8"), "text")
    line, _, shown = session.partition("\n")
    assert cli(*shlex.split(line)[2:]) == (1, shown)


@pages_with(r"^(\$ |docker compose exec \w+ )?airflow(-jm)? [a-z]")
def test_the_commands_parse(page, mocker):
    run = mocker.patch("airflow_jm_provider.cli.main.run")
    code = "".join(blocks(page.read_text("utf-8"), "sh|console|text"))
    lines = re.findall(r"^(?:\$ |docker compose exec \w+ )?(airflow(?:-jm)? [^>\n]*)", code, re.M)
    assert lines
    for program, *arguments in (shlex.split(line, comments=True) for line in lines):
        if program == "airflow":
            assert get_parser().parse_args(arguments).func
        else:
            run.reset_mock()
            assert (cli(*arguments)[0], run.call_count) == (0, 1), arguments


@pytest.mark.parametrize(
    ("shown", "printed", "matches"),
    [
        ("70\n", "570\n", False),
        ("", "an error\n", False),
        ("plan\n...\n...: success\n", "plan\none\ntwo\nname: success\n", True),
        ("plan\n...\n...: success\n", "plan\nname: failed\n", False),
        ("Password: ...\n", "Password: secret\nan error\n", False),
    ],
)
def test_only_dots_stand_for_other_output(shown, printed, matches):
    assert Command("", shown).matches(printed) is matches


@pages_with(r"\]\(")
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text("utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"]({page.name})" not in index] == ["README.md"]


def test_the_contributing_guide_names_what_exists():
    text = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    paths = re.findall(r"`(\w+/[\w/.]*)`", text)
    assert paths
    assert [
        path for path in paths if not ((ROOT / path).exists() or (ROOT / "airflow_jm_provider" / path).exists())
    ] == []
    assert set(re.findall(r"`make ([\w-]+)", text)) <= set(
        re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    )


def test_the_engines_members_exist():
    section = (ROOT / "docs/engines.md").read_text("utf-8").partition("| For | Members |")[2]
    members = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|[^|]+\|(.*)", section, re.M))))
    assert members and members <= set(dir(Sqlite))


def test_every_airflow_setting_is_listed():
    text = (ROOT / "docs/documents.md").read_text("utf-8")
    assert [key for key in DagSettings.model_fields if f"`{key}`" not in text and not key.endswith("_callback")] == []
