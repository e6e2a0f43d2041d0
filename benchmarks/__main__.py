import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import tests.conftest  # noqa: F401  # keeps Airflow away from any real deployment

os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "WARNING"  # some hooks log each connection

WITHOUT_AIRFLOW = "loading commands tables marts periods tryout deadlines"
WITH_AIRFLOW = "checker deferred backfill estimates batches year page status evaluation audit scale"
NAMES = f"{WITHOUT_AIRFLOW} {WITH_AIRFLOW}".split()

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"no benchmark is named {unknown.pop()}; there are {', '.join(NAMES)}")
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    with tempfile.TemporaryDirectory(prefix="jm-bench-") as directory:
        import_module(f"benchmarks.{name}").run(Path(directory))
