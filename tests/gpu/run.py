"""`make test-gpu`. Each part has a process of its own, so a crash or a hang costs only itself."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

PYTEST = [sys.executable, "-P", "-m", "pytest", "-q", "-o", "pythonpath="]
TESTS = [
    "tests/gpu/test_parts.py",
    "tests/raster/test_cuda.py::test_the_gpu_draws_what_the_cpu_draws",
]
CORES_A_PART = 4


class Row(NamedTuple):
    part: str
    result: str
    seconds: float = 0
    note: str = ""


async def run_part(test, folder, limit, cores):
    """Run one test for at most `limit` seconds, and show the end of its output unless it passes."""
    name, began = test.partition("::test_")[2].replace("_", " "), time.monotonic()
    if limit <= 0:
        return Row(name, "not run", note="no time was left")
    log, report = folder.with_suffix(".log"), folder.with_suffix(".xml")
    options = [f"--basetemp={folder}", f"--junitxml={report}", "-o", "junit_family=xunit1"]
    options += ["--tb=short", "-o", f"faulthandler_timeout={0.9 * limit}"]
    # As pytest-xdist's workers do, the parts share their simulated sets and their cache.
    own = {"PYTEST_XDIST_WORKER": folder.name, "OMP_NUM_THREADS": str(cores)}
    with log.open("w") as file:
        process = await asyncio.create_subprocess_exec(
            *PYTEST,
            test,
            *options,
            stdout=file,
            stderr=file,
            env=os.environ | own,
            process_group=0,
        )
    try:
        result, note = outcome(await asyncio.wait_for(process.wait(), limit), report)
    except TimeoutError:
        result, note = "timed out", ""
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
    if result != "passed":
        print(f"=== {name}: {result}\n{log.read_text(errors='replace')[-6000:]}", flush=True)
    return Row(name, result, time.monotonic() - began, note)


def outcome(status, report):
    """Return a part's result and a note on it. One that was skipped has not passed."""
    case = ElementTree.parse(report).find(".//testcase") if report.exists() else None
    for problem in () if case is None else case.iterfind("*[@message]"):
        return "failed", problem.get("message").partition("\n")[0][:120]
    if case is None or status:
        return "crashed", f"exit status {status}"
    return "passed", ", ".join(f"{p.get('value')} {p.get('name')}" for p in case.iter("property"))


async def run_parts(tests, root, seconds, cores):
    """The first test must pass. Those of speed then wait for the others, and run alone."""
    end, slots = time.monotonic() + seconds, asyncio.Semaphore(max(1, cores // CORES_A_PART))

    async def run(test, threads):
        async with slots:
            limit = min(seconds / 2, end - time.monotonic())
            return await run_part(test, root / str(tests.index(test)), limit, threads)

    rows, timed = [await run(tests[0], cores)], [test for test in tests if "::test_speed" in test]
    if rows[0].result != "passed":
        return rows
    others = [test for test in tests[1:] if test not in timed]
    rows += await asyncio.gather(*(run(test, min(cores, CORES_A_PART)) for test in others))
    return rows + [await run(test, cores) for test in timed]


def main(targets, minutes):
    """Print the table, and return whether every part passed."""
    began, cores = time.monotonic(), len(os.sched_getaffinity(0))
    line = [*PYTEST, "--collect-only", *targets]
    listed = subprocess.run(line, capture_output=True, text=True, timeout=60 * minutes, check=False)
    if listed.returncode:
        sys.exit(listed.stdout + listed.stderr)
    tests = [line for line in listed.stdout.splitlines() if "::test_" in line]
    with tempfile.TemporaryDirectory() as root:
        left = 60 * minutes - (time.monotonic() - began)
        rows = asyncio.run(run_parts(tests, Path(root), left, cores))
    width, passed = max(len(row.part) for row in rows), sum(row.result == "passed" for row in rows)
    print(f"\n{'Part':{width}}  Result     Seconds")
    for row in rows:
        print(f"{row.part:{width}}  {row.result:9}  {row.seconds:7.0f}  {row.note}".rstrip())
    print(f"{passed} of {len(tests)} parts passed in {time.monotonic() - began:.0f} s")
    return passed == len(tests)


if __name__ == "__main__":
    os.environ.update(FER3DNET_TEST_DEVICE="cuda", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    sys.exit(not main(TESTS, float(sys.argv[1])))
