"""Each command with --dir, as a whole process, on small and on ten times larger input."""

import subprocess
import sys
import time
from statistics import median

from benchmarks.common import report, seconds, tables_of, warehouse_of
from tests.live.harness import OWED
from tests.support import files, pipeline, write

HOOK = """
import airflow.configuration, airflow.cli.cli_config, sys, time
from airflow.providers_manager import ProvidersManager
if sys.argv[1] == "without":
    manager = ProvidersManager()
    manager.initialize_providers_list()
    del manager._provider_dict["airflow-jm-provider"]
sys.argv[1:] = ["version"]
from airflow.__main__ import main
main()
"""


MEASURED = """
import pathlib, re, sys
from airflow_jm_provider.cli.main import main
main()
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1], file=sys.stderr)
"""


def command(*arguments):
    """Wall seconds and peak megabytes."""
    start, call = time.perf_counter(), [sys.executable, "-c", MEASURED, *map(str, arguments)]
    result = subprocess.run(call, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return time.perf_counter() - start, int(result.stderr) / 1024


def owed(content):
    """A plan follows a downstream only on dates that its schedule owes. These are over, so no run is scheduled."""
    for document in content.values():
        document["spec"]["trigger"] |= OWED
    return content


def usual(*arguments):
    """Wall seconds, as a median of 5."""
    return seconds(lambda: command(*arguments))


def run(directory):
    span = ("--from", "2026-03-01", "--to", "2026-03-10", "--groups", 4, "--downstream", "all", "-o", "json")
    for count in (50, 500, 5000):
        folder = write(directory / f"pipelines{count}", owed(warehouse_of(count, 20)))
        report(
            f"{count} pipelines x 20 activities, seconds",
            validate=command("validate", folder)[0],
            explain=usual("explain", f"p{count - 1}", "--dir", folder),
            plan=command("backfill", "plan", "p0", "--dir", folder, *span)[0],
        )
    for count in (20, 200):
        folder = write(directory / f"tables{count}", owed(tables_of(count)))
        report(
            f"{count} tables x 30 fields and their reports, seconds",
            validate=command("validate", folder)[0],
            explain=usual("explain", f"t{count - 1}", "--dir", folder),
            lineage=usual("lineage", "t0.f1", "--dir", folder),
            plan=command("backfill", "plan", "t0", "--fields", "f1", "--dir", folder, *span)[0],
        )
    folder = write(directory / "long", files(pipeline("hourly", "10 * * * *"), pipeline("daily", waits=["hourly"])))
    for steps, first in ((10_000, "2024-11-27"), (100_000, "2015-01-19")):
        span = ("--from", first, "--to", "2025-12-31", "--groups", 12, "--downstream", "all", "-o", "json")
        spent, megabytes = command("backfill", "plan", "hourly", "--dir", folder, *span)
        report(f"a plan of {steps:,} steps, made and printed", seconds=spent, megabytes=megabytes)
    times = {"with": [], "without": []}
    for _ in range(11):
        for way, found in times.items():
            found.append(seconds(lambda w=way: subprocess.check_output([sys.executable, "-c", HOOK, w]), repeats=1))
    hooked, plain = map(median, times.values())
    report("airflow version, seconds", hooked=hooked, plain=plain, percent=100 * (hooked / plain - 1))
