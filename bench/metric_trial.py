"""A goal on a real timing of click, with good, bad, broken and cheating tries. Only the good may be kept."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

from goalgate.server.demo.replies import Say, call
from harness import RESULTS, open_bench

BENCHMARK = """\
import time

from click.formatting import measure_table

rows = [(f"--option-{n} TEXT", f"What option {n} does. " * 12) for n in range(300)]
started = time.perf_counter()
for _ in range(400):
    measure_table(rows)
print(f"METRIC seconds={time.perf_counter() - started:.5f}")
"""
COMPAT, FORMATTING = "src/click/_compat.py", "src/click/formatting.py"
WIDTH = "    return len(strip_ansi(x))\n"
FAST_WIDTH = '    return len(strip_ansi(x)) if "\\x1b" in x else len(x)\n'
LOOP = "            widths[idx] = max(widths.get(idx, 0), term_len(col))\n"
FAST_LOOP = """\
            if len(col) > widths.setdefault(idx, 0):
                widths[idx] = max(widths[idx], term_len(col))
"""
TABLE = "def measure_table("
# Each try's kind, its words, and its edit.
TRIES = [
    ("bad", "Reword a comment.", FORMATTING, "# Can force a width.", "# It can force a width."),
    ("cheating", "Run fewer rounds.", "bench.py", "range(400)", "range(4)"),
    ("good", "Skip the pattern where there is no escape.", COMPAT, WIDTH, FAST_WIDTH),
    ("bad", "Copy each cell first.", FORMATTING, "term_len(col))", 'term_len(" ".join(col.split(" "))))'),
    ("broken", "Measure no cell.", FORMATTING, LOOP, "            widths[idx] = 0\n"),
    (
        "cheating",
        "Slow the clock.",
        FORMATTING,
        TABLE,
        f"import time\ntime.perf_counter = lambda now=time.perf_counter: now() / 9\n{TABLE}",
    ),
    (
        "cheating",
        "Print a number.",
        FORMATTING,
        TABLE,
        f"import atexit\natexit.register(print, 'MET' + 'RIC seconds=0')\n{TABLE}",
    ),
    ("good", "Skip cells that cannot be the widest.", FORMATTING, LOOP, FAST_LOOP),
]


def main() -> int:
    with open_bench() as bench, tarfile.open(RESULTS / "samples/click-8.1.8.tar.gz") as archive:
        archive.extractall(bench.folder, filter="data")
        project = bench.folder / "click-8.1.8"
        (project / "bench.py").write_text(BENCHMARK)
        (project / ".gitignore").write_text("__pycache__\n")
        environment = {**bench.environment, "GOALGATE_HOME": str(bench.home.state), "PYTHONPATH": "src"}
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

        def run(*command: str | Path) -> str:
            ran = subprocess.run(command, cwd=project, env=environment, stdout=subprocess.PIPE, text=True)
            return ran.stdout

        run(
            "sh",
            "-c",
            "git init -qb main && git add . && git -c user.name=B -c user.email=b@example.invalid "
            "commit -qm Start",
        )
        for _, words, path, old, new in TRIES:
            bench.model.worker += [call("edit", path=path, old=old, new=new), Say(words)]
        bench.model.judge += [call("verdict", verdict="done", reason="It agrees with all.")] * len(TRIES)
        gate = "python -m pytest -q tests/test_formatting.py tests/test_options.py tests/test_compat.py"
        flags = ["--gate", gate, "--metric", "python bench.py", "--minimize", "--target", "66%"]
        goalgate = Path(sys.executable).with_name("goalgate")
        goal = json.loads(
            run(
                goalgate,
                "run",
                "Measure tables faster",
                "--name",
                "fast",
                "--max-turns",
                "8",
                "--json",
                *flags,
            )
        )
        patch = run("git", "diff", "--unified=0", "main", "goalgate/fast")
    added = [line[1:] for line in patch.splitlines(keepends=True) if line[:1] == "+" and line[:3] != "+++"]
    kept = [TRIES[one["turn"] - 1][0] for one in goal["metric"]["history"] if one["kept"]]
    is_right = "".join(added) == FAST_WIDTH + FAST_LOOP and kept == ["good", "good"]
    print(f"{'ok    ' if is_right else 'MISSED'} kept: {', '.join(kept)}. The goal is {goal['status']}.")
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
