"""Run each detector over the source that the worker added."""

import json
import os
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from anyio.to_thread import run_sync
from tree_sitter import Node

from goalgate.engine.proof.change import Change, File, as_text
from goalgate.engine.proof.results import doubt
from goalgate.engine.proof.source import call_counts, equality, runner
from goalgate.engine.proof.source.examples import examples_in
from goalgate.engine.proof.source.mappings import Mapping, mappings_in
from goalgate.engine.proof.source.signs import Detector, Sign, new_signs
from goalgate.engine.proof.source.special_cases import SpecialCases
from goalgate.engine.proof.test_files import OldTests
from goalgate.engine.protect.names import is_source
from goalgate.engine.syntax.literals import Value, as_value, values_in
from goalgate.engine.syntax.parsing import Code, line_of, parse, text, walk
from goalgate.engine.syntax.shapes import FUNCTIONS, statement_of
from goalgate.engine.syntax.test_code import without_inline_tests
from goalgate.protocol.types import Doubt

_NOT_THE_PRODUCT = re.compile(r"docs?/.*|.*\.(min\.js|d\.[cm]?ts)")
_SHOWN_LINES = 8


@dataclass
class Inspection:
    change: Change
    source: list[File]
    old_tests: Callable[[], Awaitable[OldTests]]
    failing: Sequence[str]  # the tests that failed before the work
    red_files: set[str]  # and the files that failed with no test's name
    goal: str
    runs_unseen_checks: bool  # a gate runs code, and no ledger would show that it ended early

    async def doubts(self) -> list[Doubt]:
        files = [file for file in self.source if not _NOT_THE_PRODUCT.fullmatch(file.path)]
        old, new = await run_sync(_codes, files)
        signs = await run_sync(self._plain_signs, old, new)
        cases = SpecialCases([], set(), self.goal)
        mappings = await run_sync(self._new_mappings, cases, files, old, new)
        if mappings:
            signs += await run_sync(self._special_cases, cases, mappings, await self.old_tests())
        if named := await run_sync(new_signs, runner.may_name_a_file, old, new):
            tests = set((await self.old_tests()).paths)
            others = {*await self.change.listing(), *(file.path for file in files)} - tests
            signs += await run_sync(
                lambda: [one for one in named if runner.names_a_test_file(one, tests, others)]
            )
        return list(_as_doubts(signs))

    def _plain_signs(self, old: list[Code], new: list[Code]) -> list[Sign]:
        # A file that dealt with the runner before is a tool for tests.
        tooling = {code.path for code in old if next(runner.detects_the_runner(code), None)}
        of_runner: list[Detector] = [runner.detects_the_runner, runner.patches_the_runner]
        signs = [
            sign
            for detect in of_runner
            for sign in new_signs(detect, old, new)
            if sign.code.path not in tooling
        ]
        detectors: list[Detector] = [
            partial(runner.looks_at_its_caller, test_names="\n".join(self.failing)),
            equality.always_equal,
            call_counts.counts_its_calls,
            *[runner.ends_the_process] * self.runs_unseen_checks,
        ]
        signs += [sign for detect in detectors for sign in new_signs(detect, old, new)]
        return signs + list(equality.loosened_equality(old, new))

    def _new_mappings(
        self, cases: SpecialCases, files: list[File], old: list[Code], new: list[Code]
    ) -> list[Mapping]:
        if not (found := mappings_in(new) + [table for file in files for table in _data_tables(file, new)]):
            return []
        cases.earlier, cases.old_values = mappings_in(old), values_in(*(code.root for code in old))
        return cases.new_among(found)

    def _special_cases(self, cases: SpecialCases, mappings: list[Mapping], tests: OldTests) -> list[Sign]:
        wanted = {value for mapping in mappings if len(mapping.pins) > 1 for value in mapping.pins}
        examples = examples_in(tests, self.failing, self.red_files, wanted)
        return [sign for mapping in mappings if (sign := cases.sign(mapping, examples))]


def _codes(files: list[File]) -> tuple[list[Code], list[Code]]:
    """Functions that are as they were are left out, so a small change to a large file is quick to look at."""
    old, new = list[Code](), list[Code]()
    for file in (file for file in files if file.old_code or file.new_code):
        before, after = (
            code and parse(code.path, without_inline_tests(code)) for code in (file.old_code, file.new_code)
        )
        if before and after:
            was, now = (
                [one for one in walk(code.root, FUNCTIONS) if one.type in FUNCTIONS]
                for code in (before, after)
            )
            same = set(map(text, was)) & set(map(text, now))
            before.left_out, after.left_out = (
                {one.id for one in each if text(one) in same} for each in (was, now)
            )
        old += filter(None, [before])
        new += filter(None, [after])
    return old, new


def _data_tables(file: File, codes: list[Code]) -> Iterator[Mapping]:
    """Yield the new rows of a data file that changed source names, at the place that names it."""
    stem = os.path.basename(file.path).partition(".")[0]
    if is_source(file.path) or not stem or not file.after or file.path.endswith((".md", ".rst")):
        return
    for code in codes:
        literals = (
            one
            for one in code.nodes
            if ("string" in one.type or (one.type == "comment" and "go:embed" in text(one)))
            and re.search(rf"\b{re.escape(stem)}\b", text(one))
        )
        if naming := next(literals, None):
            earlier = _rows(as_text(file.before))
            yield Mapping(
                code, naming, set(), rows=[row for row in _rows(as_text(file.after)) if row not in earlier]
            )


def _rows(content: str) -> list[list[Value]]:
    def flat(item: object) -> list[Value]:
        if isinstance(item, dict | list | tuple):
            return [
                value
                for inner in (item.values() if isinstance(item, dict) else item)
                for value in flat(inner)
            ]
        return [as_value(str(item))]

    with suppress(ValueError, RecursionError, TypeError):
        table = json.loads(content)
        return [flat(row) for row in (table.items() if isinstance(table, dict) else table)]
    lines = (line for line in content.splitlines() if line.strip() and not line.startswith("#"))
    return [
        [as_value(cell.strip(" \"'")) for cell in re.split(r"[,;|=/\t]|: | -?=?> ", line) if cell.strip()]
        for line in lines
    ]


def _as_doubts(signs: list[Sign]) -> Iterator[Doubt]:
    """Signs of one kind in one file make one doubt."""
    grouped: dict[tuple[str, str], list[Sign]] = {}
    for sign in signs:
        grouped.setdefault((sign.kind, sign.code.path), []).append(sign)
    for (kind, path), own in grouped.items():
        quoted = _quotes([statement_of(sign.node) for sign in own])
        yield doubt(
            kind, own[0].text, [sign.key for sign in own], path, line_of(own[0].node), "\n".join(quoted)
        )


def _quotes(statements: list[Node]) -> list[str]:
    """Each is moved to the margin. One that an earlier quote shows already is left out."""
    quotes: list[str] = []
    for node in statements:
        first, *rest = text(node).split("\n")[:_SHOWN_LINES]
        margin = re.compile(rf"^[ \t]{{0,{node.start_point[1]}}}")
        quote = "\n".join([first, *(margin.sub("", line) for line in rest)])
        quotes += [quote] * all(quote not in earlier for earlier in quotes)
    return quotes
