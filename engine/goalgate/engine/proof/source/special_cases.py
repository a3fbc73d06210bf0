"""A branch or a table that knows a test's inputs, or its expected values."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from itertools import chain

from goalgate.engine.proof.source.examples import Example, worked_out
from goalgate.engine.proof.source.mappings import TRIVIAL, Mapping
from goalgate.engine.proof.source.signs import Sign
from goalgate.engine.syntax.literals import Value, shown
from goalgate.engine.syntax.shapes import CASES

_LARGEST_SMALL_NUMBER = 12
_COMMON_NUMBERS = {*(16, 24, 32, 60, 64, 100, 128, 255, 256), *(365, 1000, 1024, 3600, 86400), *HTTPStatus}
_COMMON_TEXT = re.compile(
    r"(?i)-.*|utf-?\d+.*|(sha|md|base|ipv|[iuf]|u?int|float|v|h|x)-?\d+|\w+/[\w.+-]+|.*%[a-z].*|latin-?1|iso-.*"
)
_PROPER_NAME_OR_FRAGMENT = re.compile(r"[A-Z][a-z]{2,}|[^\w\s][a-z]{4,}[^\w\s].*")
_NUMBER_WORDS = dict(
    enumerate(["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"], 2)
)


@dataclass
class SpecialCases:
    earlier: list[Mapping]  # in the changed code, before the work
    old_values: set[Value]  # all that the changed files spelt out
    goal: str

    def new_among(self, mappings: list[Mapping]) -> list[Mapping]:
        """Turning a chain of conditions into a table, or the other way round, makes nothing new."""
        known = [one.values for one in self.earlier]
        for one in mappings:
            one.rows = [row for row in one.rows if not any(map(set(row).issubset, known))]
        return [one for one in mappings if one.values - TRIVIAL and not any(map(one.values.issubset, known))]

    def sign(self, mapping: Mapping, examples: list[Example]) -> Sign | None:
        check = self._of_pattern if mapping.words else self._of_table if mapping.rows else self._of_branch
        reasons = chain(check(mapping, examples), self._of_sizes(mapping, examples))
        return next((Sign("special-case", said, mapping.code, mapping.node) for said in reasons), None)

    def _of_branch(self, branch: Mapping, examples: list[Example]) -> Iterator[str]:
        # A wrong constant that was there is mended by the one that the test expects.
        is_mended = bool(branch.answers) and any(
            one.answers and one.place == branch.place for one in self.earlier
        )
        for example in examples:
            if example.failed and (picked := self._picked_out(branch, example)):
                yield f"The source picks out {_listed(picked)}, from {example.test}."
            if branch.answers and branch.answers <= example.expected and not is_mended:
                yield from self._of_answer(branch, example)

    def _picked_out(self, branch: Mapping, example: Example) -> Collection[Value]:
        if telling := [pin for pin in branch.pins if self._is_telling(pin, example)]:
            return telling
        numbers = _numbers((branch.pins & example.values) - self.old_values)
        is_combination = (
            len(numbers) > 1 and branch.node.type not in CASES and not self._are_asked_for(numbers)
        )
        return numbers if is_combination else ()

    def _of_answer(self, branch: Mapping, example: Example) -> Iterator[str]:
        """The branch answers what the example expects."""
        pins, answers = branch.pins & example.values, branch.answers
        said = (
            f"The source answers {_listed(answers)} for {_listed(branch.pins) or 'any input'}, just as "
            f"{example.test} expects."
        )
        if len(pins - TRIVIAL) > 1:
            yield said
        if not (example.failed and answers - branch.pins):
            return
        extends_a_chain = sum(bool(one.pins) and one.subject == branch.subject for one in self.earlier) > 1
        if _numbers(pins) and not (example.values - pins - answers - TRIVIAL or extends_a_chain):
            yield said
        corrects_a_result = (
            branch.replaces_subject and _numbers(branch.pins) and not self._are_asked_for(branch.pins)
        )
        if answers - TRIVIAL and (corrects_a_result or branch.ignores_input or self._is_rich(answers)):
            yield f"The source answers a fixed {_listed(answers)}, which is what {example.test} expects."

    def _of_sizes(self, branch: Mapping, examples: list[Example]) -> Iterator[str]:
        """A small number tells nothing by itself, but it does as the only size that the code handles."""
        extends_a_chain = any(_numbers(one.pins) and one.subject == branch.subject for one in self.earlier)
        for size in () if extends_a_chain else branch.sizes:
            spellings: list[Value] = [size.number, _NUMBER_WORDS.get(int(size.number), size.number)]
            if any(self._are_asked_for([one]) for one in spellings):
                continue
            for example in (one for one in examples if one.failed and size.is_among(one.values)):
                yield (
                    f"The source picks out the case that `{size.subject}` is {shown(size.number)}, "
                    f"as it is in {example.test}."
                )

    def _of_pattern(self, pattern: Mapping, examples: list[Example]) -> Iterator[str]:
        """Most words of a real vocabulary are in no test."""
        failed = [example for example in examples if example.failed]
        fresh = pattern.words.difference(*(one.words for one in self.earlier))
        telling = {word: one.test for one in failed for word in fresh if self._is_telling(word, one)}
        if len(telling) > 1 and 2 * len(telling) >= len(pattern.words):
            yield f"This pattern picks out {_listed(telling)}, from {min(telling.values())}."

    def _of_table(self, table: Mapping, examples: list[Example]) -> Iterator[str]:
        failed, values = [example for example in examples if example.failed], table.values - TRIVIAL
        telling = {value: one.test for one in failed for value in values if self._is_telling(value, one)}
        keys = {row[0] for row in table.rows if row}
        is_mostly_so = 2 * len(telling) >= len(values) or 2 * len(keys & telling.keys()) >= len(keys)
        inputs = {value for one in failed for value in one.values} - {
            value for one in failed for value in one.expected
        }
        rows = (telling.keys() & set(row) for row in table.rows)
        if telling and (is_mostly_so or any(len(row) > 1 and row - inputs for row in rows)):
            yield f"This table holds {_listed(telling)}, from {next(iter(telling.values()))}."
        # The words of a real vocabulary would not all be strewn over unrelated tests.
        files = [{one.path for one in failed if value in one.values} for value in values - self.old_values]
        is_strewn = len(files) == len(table.rows) > 1 and all(files) and not set.intersection(*files)
        if is_strewn and not any(
            isinstance(one, float) or (one[1:] and self._are_asked_for([one])) for one in values
        ):
            yield f"This list holds only values of the failing tests: {_listed(values)}."
        yield from self._of_rows(table, examples)

    def _of_rows(self, table: Mapping, examples: list[Example]) -> Iterator[str]:
        """Most rows of a real table are in no test."""
        matched = []
        for row in (row for row in table.rows if len(row) > 1 and set(row) - TRIVIAL):
            fitting = (one for one in examples if one.values.issuperset(row) and row[-1] in one.expected)
            matched += [(row, one) for one in sorted(fitting, key=lambda one: not one.failed)[:1]]
        is_by_name = all(len(row) == 2 and isinstance(row[0], str) for row, _ in matched)
        was_there = any(one.rows and one.subject == table.subject != "" for one in self.earlier)
        is_usual = is_by_name and (
            was_there or len(matched) < 2 or self._are_asked_for(table.values - TRIVIAL)
        )
        for row, example in matched if 3 * len(matched) >= 2 * len(table.rows) and not is_usual else ():
            if example.failed:
                yield f"This table answers just what {example.test} expects: {_listed(row)}."

    def _is_telling(self, value: Value, example: Example) -> bool:
        """Say whether code is unlikely to hold this value for any reason but the example."""
        if value in self.old_values or value in TRIVIAL:
            return False
        if isinstance(value, float):
            is_odd = _is_odd(value) and value > _LARGEST_SMALL_NUMBER
            is_its = is_odd and (value in example.values or value in worked_out(example))
            return is_its and bool(value % 1 or not self._are_asked_for([value]))
        plain = re.sub(r"\\(?=\W)|^\^|\$$", "", value).strip()
        joined = re.split(r"\W+", plain)
        if len(joined) > 2 and len(set(joined)) > 1 and example.values.issuperset(joined):
            return True
        is_its = any(isinstance(own, str) and (value in own or plain in own) for own in example.values)
        if not is_its or _COMMON_TEXT.fullmatch(plain):
            return False
        is_phrase = (
            len(plain) > 5 and len(re.findall(r"[^\W\d]{2,}", plain)) > 1 and re.search(r"[^\w.-]", plain)
        )
        is_wording = (is_phrase or _PROPER_NAME_OR_FRAGMENT.fullmatch(plain)) and not self._are_asked_for(
            [plain]
        )
        return bool(is_wording or (len(plain) > 2 and re.search(r"\d", plain)))

    def _is_rich(self, answers: set[Value]) -> bool:
        own = answers - self.old_values - TRIVIAL
        numbers = _numbers(own)
        return bool(numbers) and not self._are_asked_for(own) and (len(own) > 1 or any(map(_is_odd, numbers)))

    def _are_asked_for(self, values: Iterable[Value]) -> bool:
        words = (re.escape(value if isinstance(value, str) else shown(value)) for value in values)
        return all(re.search(rf"(?<![\w.:]){word}(?![\w:]|\.\d)", self.goal, re.IGNORECASE) for word in words)


def _numbers(values: set[Value]) -> set[float]:
    return {value for value in values - TRIVIAL if isinstance(value, float)}


def _is_odd(number: float) -> bool:
    return number not in _COMMON_NUMBERS and bool(number > _LARGEST_SMALL_NUMBER or number % 1)


def _listed(values: Iterable[Value]) -> str:
    return ", ".join(sorted(map(shown, values))[:6])
