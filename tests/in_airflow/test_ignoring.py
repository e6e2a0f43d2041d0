"""Documents are ignored exactly where Airflow would ignore a Python file."""

import os
from pathlib import Path

import pytest
from airflow.utils.file import find_path_from_directory

from airflow_jm_provider.core.spec.folder import Folder
from tests.support import pipeline

NAMES = ["a", "draft_b", "old/c", "team/old/d", "team/draft_e", "team/f", "team/keep/draft_g"]


@pytest.mark.parametrize(
    ("syntax", "outer", "inner"),
    [
        ("glob", "draft_*  # not yet\r\n/old\r\n", "!draft_e*\n"),
        ("glob", "old/\n!old/c.pipeline.yml\n", "/f.*\n"),
        ("glob", "team/**/draft_*\n[\n", ""),
        ("glob", "team\n", "!f.pipeline.yml"),
        ("regexp", "^old\n(\n", "^team/draft\n"),
        ("regexp", "draft_[bg]", "old$"),
    ],
)
def test_from_any_root(folder, syntax, outer, inner):
    documents = {f"{name}.pipeline.yml": pipeline(Path(name).name) for name in NAMES}
    dags = folder({**documents, ".airflowignore": outer.encode(), "team/.airflowignore": inner})
    kept = sorted(os.path.relpath(path, dags) for path in find_path_from_directory(dags, ".airflowignore", syntax))
    assert 0 < len(kept) < len(NAMES)
    whole, team = (Folder(root, ignore_syntax=syntax, top=dags) for root in (dags, dags / "team"))
    assert whole.names == kept
    assert [f"team/{name}" for name in team.names] == [name for name in kept if name.startswith("team/")]
    assert [name for name in documents if whole.find(Path(name).name.partition(".")[0])] == [
        n for n in documents if n in kept
    ]
