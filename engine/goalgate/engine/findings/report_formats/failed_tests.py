"""Place a test that a report lists as failed, by looking wherever a tool may have put the place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from goalgate.engine.findings.failures import Failure, Groups, frames_in
from goalgate.engine.findings.formats import known_formats
from goalgate.engine.findings.places import Places
from goalgate.engine.findings.report_formats.mentions import line_without_a_path, places_in
from goalgate.engine.findings.report_formats.messages import failure_message
from goalgate.protocol.types import Finding

_MOST_FRAMES = 500
_CLASS_FILES = (".java", ".kt", ".scala", ".groovy", ".cs", ".fs", ".vb", ".php", ".swift")
_ABOUT_A_FAILURE = re.compile(r"fail|error|panic|assert|expect|exception", re.IGNORECASE)


@dataclass
class FailedTest:
    name: str
    owner: str = ""  # its class, module or package
    message: str = ""
    details: str = ""  # usually the stack
    output: str = ""  # what the test printed
    failed_at: Groups = field(default_factory=dict)
    defined_at: Groups = field(default_factory=dict)
    suite_files: tuple[str, ...] = ()  # names of its suites, which may be paths

    def finding(self, places: Places) -> Finding | None:
        """The first source that names a file of the user's decides."""
        message = failure_message(self.message, self.details, self.name)
        blank = Failure([], message, self.name or None, folder_hint=self.owner, quoted=self.details)
        for failure in self._readings(blank, places):
            failure.frames = [
                {**frame, "path": places.as_local(path)}
                for frame in failure.frames[:_MOST_FRAMES]
                if (path := frame.get("path"))
            ]
            if finding := failure.finding(places):
                return finding
        return None

    def _readings(self, blank: Failure, places: Places) -> Iterator[Failure]:
        if self.failed_at.get("line"):
            path = self.failed_at.get("path") or self.defined_at.get("path")
            yield replace(blank, frames=[{**self.failed_at, "path": path}, *places_in(self.details)])
        for text in (self.details, self.message):
            yield from _stacks(blank, text)
            yield replace(blank, frames=places_in(text))
        yield replace(blank, frames=places_in(f"{self.name}\n{self.owner}"))
        # Most places in a test's output come from its log, so they need a sign that they are about a failure.
        complaints = "\n".join(filter(_ABOUT_A_FAILURE.search, self.output.splitlines()))
        yield from _stacks(blank, self.output if complaints else "")
        yield replace(blank, frames=places_in(complaints))
        for path in self._possible_files():
            yield replace(blank, frames=[{"path": path, **self._position_in(path, places)}])

    def _possible_files(self) -> list[str]:
        module = re.sub(r"[.\\]", "/", re.split(r"[$+]", self.owner)[0])
        package, _, class_name = module.rpartition("/")
        paths = [
            *(self.failed_at.get("path"), self.defined_at.get("path"), self.owner, *self.suite_files),
            *(stem + suffix for stem in (module, package) if stem for suffix in (".py", ".java")),
            *(stem + suffix for stem in (module, class_name) if stem for suffix in _CLASS_FILES),
        ]
        return list(dict.fromkeys(filter(None, paths)))

    def _position_in(self, path: str, places: Places) -> Groups:
        if position := line_without_a_path(f"{self.details}\n{self.message}"):
            return position
        line = self.defined_at.get("line") or ""
        if not line.isdecimal() or not (file := places.find(places.as_local(path), 1, "", self.owner, "")):
            return {}
        # Runners disagree on whether this line counts from 0 or 1, and on whether decorators count.
        corrected = places.line_of_test(file, self.name, near=int(line[:9]))
        return {"line": str(corrected), "column": self.defined_at.get("column")}


def _stacks(blank: Failure, text: str) -> Iterator[Failure]:
    for stack in known_formats().stacks.values():
        if frames := frames_in(text, stack):
            yield replace(blank, frames=frames, columns=stack.columns, prefer=stack.prefer)
