"""Ways in which a runner stops after a failure that only its arguments show."""

import re
from collections.abc import Mapping

from goalgate.engine.findings.suites.cargo_output import ran_every_target
from goalgate.engine.findings.suites.go_verbosity import own_flags
from goalgate.engine.findings.suites.run import Run
from goalgate.engine.findings.suites.steps.plan import Plan, Step, text_in

_CARGO_TARGET = re.compile(r"--(lib|doc|bin|test|example|bench)(=.*)?")
_CARGO_SEVERAL = re.compile(
    r"--(workspace|all|all-targets|bins|tests|examples|benches|manifest-path.*)|.*\*.*"
)
_MAVEN_VALUED = ("-f", "--file", "-pl", "--projects", "-P", "-s", "--settings", "-T", "-D", "-rf", "-gs")


def early_stop(plan: Plan, run: Run, output: str, environment: Mapping[str, str]) -> str:
    """Of the plan's last step, which made that run."""
    step = plan.steps[-1]
    arguments = " ".join(step.words)
    match run.runner:
        case "go" if "failfast" in " ".join([plan.text, own_flags(environment), *environment.values()]):
            return "go test may have stopped early (leave out -failfast)"
        case "go" if re.search(r" --?(bench|fuzz)\b", arguments):
            return "go test runs no benchmarks or fuzzing after a failure (make them a gate of their own)"
        case "go" if run.parents:
            return f"the output does not show whether {run.parents[0]} failed by itself (add -v)"
        case "cargo" if not (ran_every_target(output) or _selects_one_target(step)):
            return "cargo stops at the first target that fails (add --no-fail-fast)"
        case "cargo" if "--fail-fast" in step.words:
            return "cargo may have stopped early (leave out --fail-fast)"
        case "maven" if "skipAfterFailureCount" in " ".join([plan.text, *environment.values()]):
            return "Surefire may have stopped early (leave out skipAfterFailureCount)"
        case "maven" if not _ends_with_tests(step):
            return "Maven skipped what comes after the tests (make `mvn test` a gate of its own)"
        case "unittest" if not run.names_all and re.search(r" (-[a-z]*f[a-z]*|--f[a-z]*)\b", arguments):
            return "unittest may have stopped early (leave out -f and --failfast)"
        case "vitest" if "--bail" in arguments:
            return "vitest may have stopped early (leave out --bail)"
        case _:
            return ""


def _selects_one_target(step: Step) -> bool:
    words = step.words[: step.words.index("--")] if "--" in step.words else step.words
    packages = sum(word.startswith(("-p", "--package")) for word in words)
    manifest = text_in(step.folder / "Cargo.toml") if step.folder else None
    is_one_package = packages == 1 or (not packages and manifest is not None and "[workspace" not in manifest)
    targets = list(filter(_CARGO_TARGET.fullmatch, words))
    return is_one_package and len(targets) == 1 and not any(map(_CARGO_SEVERAL.fullmatch, words))


def _ends_with_tests(step: Step) -> bool:
    pairs = zip(step.words, step.words[1:], strict=False)
    goals = [word for before, word in pairs if not word.startswith("-") and before not in _MAVEN_VALUED]
    earlier = ("clean", "validate", "compile", "test-compile")
    return [goal for goal in goals if goal not in earlier] in (["test"], ["surefire:test"]) and (
        goals[-1] not in earlier
    )
