"""The time and memory of a build with no teacher, its worker processes included.

python benchmarks/build.py CATALOG [PROBLEMS]
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil


def memory(process: psutil.Process) -> int:
    """Resident sizes added up, which counts shared libraries once for each process."""
    with suppress(psutil.Error):
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    return 0


def main(catalog: str, problems: str = "100000") -> None:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        program = [sys.executable, "-m", "shopcorpus", "-C", folder]
        for arguments in (["init", folder], ["ingest", "catalog", catalog]):
            subprocess.run([*program, *arguments], check=True, stdout=subprocess.DEVNULL)
        start, before, peak = time.perf_counter(), cpu_seconds(), 0
        build = psutil.Popen([*program, "build", "--problems", problems, "--json"], stdout=output)
        while build.poll() is None:
            peak = max(peak, memory(build))
            time.sleep(0.5)
        seconds = time.perf_counter() - start
        if build.returncode:
            sys.exit(build.returncode)
        output.seek(0)
        version = json.load(output)
    examples = sum(sum(splits.values()) for splits in version["examples"].values())
    print(f"{examples:,} examples, {version['pairs']:,} pairs, {version['rejected']:,} rejects")
    print(f"{seconds / 60:.1f} minutes, {(cpu_seconds() - before) / 60:.1f} CPU-minutes")
    print(f"{peak / 1e9:.2f} GB")


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main(*sys.argv[1:])
