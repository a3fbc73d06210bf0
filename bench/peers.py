"""Goalgate beside Hermes and OpenCode, with no network. Exits with 1 on a missed target."""

import json
import subprocess
import sys
from pathlib import Path

from contenders import install
from harness import RESULTS, report

RUNS = 3
PEERS = ("hermes", "opencode")
RATIOS = {
    "coldStartMs": 0.6,
    "secondWindowMs": 0.05,
    "firstTurnsMs": 0.2,
    "lastTurnsMs": 0.2,
    "shellMs": 0.5,
    "cancelMs": 0.7,
    "memoryMiB": 0.8,
    "firstRequestBytes": 0.25,
    "brokenPrefixes": 0,
    "idleCpuMs": 0,
}


def measure(*names: str) -> dict[str, dict[str, float]]:
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    trial = [sys.executable, str(Path(__file__).with_name("acp_trial.py")), str(RUNS), *names]
    return dict(json.loads(subprocess.check_output([*isolated, *trial])))


def main() -> bool:
    install()
    figures = measure(*PEERS, "goalgate")
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / "peers.json").write_text(json.dumps(figures, indent=2))
    met = []
    for figure, target in RATIOS.items():
        ours, best = figures["goalgate"][figure], min(figures[peer][figure] for peer in PEERS)
        each = ", ".join(f"{name} {own[figure]:,}" for name, own in figures.items())
        met.append(report(f"{figure} ({each})", ours / best if target else ours, target))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
