"""Type a page's commands into one shell, as its reader would, and compare what they print with the page.

A `sh` block must succeed. In a `console` block, each `$ ` line is followed by its output, in which a line
that holds only `…` stands for any lines. With UPDATE_GUIDES=1, output that differs is written to the page.
"""

import os
import re
import subprocess
from dataclasses import dataclass

from support.client import PATIENCE

_BLOCK = re.compile(r"^```(sh|console)\n(.*?)^```", re.M | re.S)
_PROMPT = re.compile(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", re.M)
# These install something, open a window or ask for a key.
_NOT_RUN = re.compile(r"^(pipx|ollama|code|make vsix|goalgate setup)\b.*\n", re.M)
_END = 'status=$?; echo "@@end $status"; (exit $status)\n'  # a later `echo $?` still sees the status
_VARYING = {
    r"\b\d+(\.\d+)?s\b": "SECONDS",
    r"\b[0-9a-f]{6,40}\b": "HASH",
    r"[\d,]+ tokens in \(0 cached\), [\d,]+ out": "TOKENS",
    r"\$\d+\.\d+": "COST",
    r" +$": "",
}


@dataclass
class Step:
    command: str
    shown: str | None = None  # a `sh` block shows no output
    position: int = 0  # of the shown output in the page


def follow(page, folder, environment, stand_ins):
    """`stand_ins` maps each path or address, as the page has it, to the one that this run uses."""
    text = page.read_text()
    steps = steps_of(text)
    script = "".join(_NOT_RUN.sub("true\n", step.command) + _END for step in steps)
    for shown, real in stand_ins.items():
        script = script.replace(shown, real)
    ran = subprocess.run(
        ["bash", "-c", f"exec 2>&1\n{script}"],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        timeout=PATIENCE * 5,
    ).stdout
    for shown, real in stand_ins.items():
        ran = ran.replace(real, shown)
    results = re.findall(r"(.*?)@@end (\d+)\n", ran, re.S)
    assert len(results) == len(steps), ran
    differing = []
    for step, (printed, status) in zip(steps, results, strict=True):
        if step.shown is None:
            assert status == "0", step.command + printed
        elif not matches(step.shown, printed):
            differing.append((step, re.sub(r"(?m) +$", "", printed)))
    if differing and os.environ.get("UPDATE_GUIDES"):
        for step, printed in reversed(differing):
            text = text[: step.position] + printed + text[step.position + len(step.shown) :]
        page.write_text(text)
    assert not differing, "".join(
        f"\n$ {step.command}--- {page.name} shows:\n{step.shown}--- It printed:\n{printed}"
        for step, printed in differing
    )


def steps_of(text):
    steps = []
    for block in _BLOCK.finditer(text):
        if block[1] == "sh":
            steps.append(Step(block[2]))
        else:
            prompts = _PROMPT.finditer(text, *block.span(2))
            steps += [Step(prompt[1], prompt[2], prompt.start(2)) for prompt in prompts]
    return steps


def matches(shown, printed):
    lines = _without_what_varies(shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*" if line.strip() == "…" else re.escape(line) for line in lines)
    return re.fullmatch(pattern, _without_what_varies(printed)) is not None


def _without_what_varies(output):
    for pattern, name in _VARYING.items():
        output = re.sub(pattern, name, output, flags=re.M)
    return output
