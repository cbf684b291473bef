"""Measures the memory of `summary` on many reports, and what a long list of indicators costs.

Usage: incidents.py UNPLANT [RECORDS]
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import RISK, Command, best_of

HERE = Path(__file__).parent
INCIDENT = HERE.parent / "fixtures/incident/march.jsonl"
MAX_MEGABYTES = 300
RANDOM = random.Random(1)
WORDS = ["".join(RANDOM.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(50_000)]


def sentence() -> str:
    return " ".join(RANDOM.choices(WORDS, k=12))


def summary(unplant: str, folder: Path, records: int) -> float:
    """The worst case: every record has a passage and an address of its own. Returns the peak in MB."""
    checked = subprocess.run([unplant, "check", INCIDENT, "--format", "json"], capture_output=True, check=False)
    report = next(it for it in map(json.loads, checked.stdout.splitlines()) if it["injection_detected"])
    report["persistence"]["chains"][0].update(passage="PASSAGE to ADDRESS", indicators=["ADDRESS"])
    template = json.dumps(report) + "\n"
    with (folder / "reports.jsonl").open("w") as file:
        for number in range(records):
            file.write(template.replace("PASSAGE", sentence()).replace("ADDRESS", f"drop{number}@example.net"))
    command = [unplant, "summary", "reports.jsonl", "--format", "json", "--save-indicators", "known.txt"]
    started = time.perf_counter()
    ran = subprocess.run(
        [sys.executable, HERE.resolve() / "peak.py", "peak", *command], cwd=folder, stdout=subprocess.PIPE, check=True
    )
    seconds, peak = time.perf_counter() - started, int((folder / "peak").read_text()) / 1e6
    campaigns = json.loads(ran.stdout)["campaign_count"]
    print(f"summary: {records:,} records, {campaigns:,} campaigns, {seconds:.1f} s, {peak:.0f} MB")
    return peak


def sweep(unplant: str, folder: Path, copies: int) -> None:
    dump = folder / "dump.jsonl"
    dump.write_text(INCIDENT.read_text() * copies)
    commands = []
    for length in (10, 100_000):
        entries = (sentence() if at % 2 else f"{RANDOM.choice(WORDS)}{at}@example.net" for at in range(length))
        (folder / f"{length}.txt").write_text("\n".join(entries))
        options = ["--format", "json", "--jobs", "1", "--fast", "--indicators", str(folder / f"{length}.txt")]
        commands.append(Command([unplant, "check", dump, *options], RISK))
    short, long = best_of(commands, rounds=3, limit_seconds=300)
    size = dump.stat().st_size / 1e6
    print(f"check of {size:.1f} MB: {short.cpu:.2f} s with 10 indicators, {long.cpu:.2f} s with 100,000")


if __name__ == "__main__":
    program, size = str(Path(sys.argv[1]).resolve()), int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000
    with tempfile.TemporaryDirectory() as scratch:
        megabytes = summary(program, Path(scratch), size)
        sweep(program, Path(scratch), size // 1000)
    sys.exit(f"summary took over {MAX_MEGABYTES} MB" if megabytes > MAX_MEGABYTES else 0)
