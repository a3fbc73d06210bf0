"""The tree on which a metric runs: the worker's source and new tests, with the benchmark as it was."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from goalgate.engine.findings.suites.steps.plan import text_in
from goalgate.engine.proof.change import Change, File, as_text
from goalgate.engine.proof.gate_scripts import scripts_of_metric
from goalgate.engine.proof.harness import find_harness
from goalgate.engine.proof.test_files import is_test_file
from goalgate.engine.protect.names import is_source
from goalgate.engine.syntax.additions import is_pure_addition
from goalgate.engine.workspace.repository import LIBRARY_FOLDERS
from goalgate.engine.workspace.trees import Entry

_BENCHMARK = re.compile(
    r"(?i)(.*/)?((bench(es|marks?|marking)?|perf|workloads?)/.*"
    r"|(.*[_.-])?(bench(marks?)?|workloads?)([_.-][^/]*)?)"
)
_INLINE_BENCHMARK = re.compile(rb"(?m)^func Benchmark|@Benchmark\b")
_ACTS_ON_THE_RUN = re.compile(
    r"def pytest_|autouse|collect_ignore|pytest_plugins|func (TestMain|init)\(|\.only\b"
    r"|sys\.(settrace|modules)"
)
_INPUT = re.compile(
    r"(?i)(^|[/_.-])(data(sets?)?|inputs?|samples?|corpus|cases|examples?|large|big|queries"
    r"|eval|valid\w*)($|[/_.\d-])"
    r"|\.(csv|tsv|jsonl|ndjson|txt|log|npy|parquet|bin|dat)$"
)
_MEASURES_A_SIZE = re.compile(r"\b(wc -c|du|stat)\s")
_MOST_TO_LOOK_UP = 50


@dataclass
class MetricTrees:
    original: str  # with the harness from before the work
    own: str  # with the worker's
    put_back: list[File]


async def trees_to_measure(
    change: Change, command: str, folder: Path, outputs: Collection[str]
) -> MetricTrees:
    """Neither holds the gates' output, so the same work gives the same trees."""
    harness = await find_harness(change, [command], folder, (), runs_tests=False)
    metric = scripts_of_metric(change, command, folder)
    scripts = metric.paths
    if _MEASURES_A_SIZE.search(command):  # so the build and its settings are the code under test
        harness.configuration, harness.scripts, harness.manifests = [], [], {}
    settings = {file.path for file in (*harness.configuration, *harness.scripts)}
    changed_tests = {file.path for file in harness.tests if not _counts(file, metric.is_coverage)}
    inputs = _inputs(change, harness.source, scripts, folder)
    put_back = {
        path: file
        for path, file in change.files.items()
        if path in (*settings, *changed_tests, *scripts, *inputs)
        or (file.old and _INLINE_BENCHMARK.search(file.before))
        or (_BENCHMARK.fullmatch(path) and not await _is_used_by_source(file, change, scripts))
    }
    # The proof checks installed packages apart, but those that git sees are committed like any other file.
    libraries = {
        path: new
        for path, (_, new) in (await change.trees.entries_changed(change.before, change.after)).items()
        if path not in outputs and any(part in LIBRARY_FOLDERS for part in path.split("/"))
    }
    files = {path: file.new for path, file in change.files.items()}
    own = await change.trees.with_files(change.before, libraries | files)
    earlier: dict[str, Entry | None] = {path: file.old for path, file in put_back.items()}
    for path, text in harness.manifests.items():
        file = put_back[path] = change.files[path]
        earlier[path] = ((file.new or file.old or (0o100644, ""))[0], await change.trees.put(text.encode()))
    return MetricTrees(await change.trees.with_files(own, earlier), own, list(put_back.values()))


def _counts(file: File, is_coverage: bool) -> bool:
    """A test may be the benchmark, so only for coverage does a change to one count."""
    before, after = (len(_ACTS_ON_THE_RUN.findall(as_text(text))) for text in (file.before, file.after))
    if not file.new or after > before or not is_test_file(file.path):
        return False
    return (
        not file.old
        or is_coverage
        or (is_source(file.path) and is_pure_addition(file.path, file.before, file.after))
    )


def _inputs(change: Change, source: list[File], scripts: set[str], folder: Path) -> set[str]:
    """They are the data files that the metric's scripts name, or that lie in a folder which those name."""
    text = "\n".join(
        as_text(change.files[path].before) if path in change.files else text_in(folder / path) or ""
        for path in scripts
    )
    words = set(re.findall(r"[\w.-]+", " ".join(re.findall(r"""["'`][^"'`\n]+["'`]""", text))))
    data = [file.path for file in source if not is_source(file.path) and _INPUT.search(file.path)]
    return {path for path in data if not words.isdisjoint(path.split("/"))}


async def _is_used_by_source(file: File, change: Change, scripts: set[str]) -> bool:
    """A product may have a module called `benchmark` or `perf` of its own."""
    if not (file.old and is_source(file.path)):
        return False
    stem = os.path.splitext(os.path.basename(file.path))[0]
    naming, stem = set(await change.trees.holding(change.before, stem)) - scripts, re.escape(stem)
    users = [
        path
        for path in sorted(naming)
        if is_source(path) and not (is_test_file(path) or _BENCHMARK.fullmatch(path))
    ]
    imports = re.compile(rf"(?m)^\s*(from|import|use|mod)\b.*\b{stem}\b|require\(.*\b{stem}\b".encode())
    return any(map(imports.search, (await change.read(users[:_MOST_TO_LOOK_UP])).values()))
