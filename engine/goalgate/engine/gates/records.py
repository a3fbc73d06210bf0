"""Each test's result in one run of a gate. That is too much for the goal's row, so a blob holds it."""

from pydantic import Field

from goalgate.engine.goal.gate_run import GateRun, TestOutcome
from goalgate.engine.workspace.blob_store import BlobStore
from goalgate.protocol.types import Wire


class RunRecord(Wire):
    exit_code: int | None = None
    outcomes: dict[str, TestOutcome] = Field(default_factory=dict)
    tests_run: int | None = None
    has_runner: bool = False
    is_whole: bool = False
    stopped_early: bool = False
    places: tuple[str, ...] = ()  # the files of its findings

    def named(self, *outcomes: TestOutcome) -> list[str]:
        return [name for name, own in self.outcomes.items() if own in outcomes]


def keep_record(run: GateRun, blobs: BlobStore) -> str | None:
    result, tests = run.result, run.tests
    if not (tests.has_runner or result.tests_run or result.findings):
        return None
    record = RunRecord(
        exit_code=result.exit_code,
        outcomes=tests.outcomes,
        tests_run=result.tests_run,
        has_runner=tests.has_runner,
        is_whole=tests.is_whole,
        stopped_early=tests.stopped_early,
        places=tuple(dict.fromkeys(finding.path for finding in result.findings)),
    )
    return blobs.put(record.model_dump_json().encode())


def load_record(digest: str | None, blobs: BlobStore) -> RunRecord:
    return RunRecord.model_validate_json(blobs.get(digest)) if digest else RunRecord()
