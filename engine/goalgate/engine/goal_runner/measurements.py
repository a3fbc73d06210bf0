"""Measures a goal's tries. Each side runs in a fresh copy, with nothing of the worker's but its files."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from goalgate.engine.checkouts.throwaway import Copy, Throwaways
from goalgate.engine.goal import signals as s
from goalgate.engine.goal.state import GoalState, MetricState
from goalgate.engine.goal.tries import may_confirm_again, meets_target
from goalgate.engine.metrics import sampling
from goalgate.engine.metrics.reading import NoNumber, read_number
from goalgate.engine.proof.change import Change
from goalgate.engine.proof.metric_harness import MetricTrees, trees_to_measure
from goalgate.engine.proof.results import doubt
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.redaction import redacted
from goalgate.engine.util.text import fenced, last_bytes, well_formed
from goalgate.engine.workspace.trees import Trees
from goalgate.protocol.describe import headline, some_names
from goalgate.protocol.errors import Refused
from goalgate.protocol.metrics import shown, target_words
from goalgate.protocol.units import counted

_IN_A_COPY = (
    "It runs in a fresh copy of the committed files, so it must build what it measures, or --setup must."
)


class _RunFailed(Exception):
    def __init__(self, tree: str, why: str, output: str = "") -> None:
        super().__init__(redacted(well_formed(why)))
        self.tree, self.output = tree, redacted(last_bytes(output, 2000))


@dataclass
class Measurement:
    """Of a goal's baseline, or of one try."""

    _goal: GoalState
    _edited_outputs: frozenset[str]
    _folder: Path
    _trees: Trees
    _throwaways: Throwaways
    _report: Callable[[str], None]

    def __post_init__(self) -> None:
        assert self._goal.metric is not None
        self._metric: MetricState = self._goal.metric
        self._form, self._is_exact = self._metric.form, self._metric.is_exact
        self._sign = 1 if self._metric.direction == "minimize" else -1
        self._runs = 0
        self._stack, self._copies = AsyncExitStack(), dict[str, Copy]()

    async def of_baseline(self, baseline: str) -> s.BaselineMeasured:
        try:
            async with self._stack, self._running(baseline) as [run]:
                first = await sampling.first_value(run)
        except _RunFailed as failure:
            lines = [f"The metric `{headline(self._metric.command)}` {failure}", failure.output, _IN_A_COPY]
            return s.BaselineMeasured(problem="\n".join(filter(None, map(str.strip, lines))))
        return s.BaselineMeasured(self._signed(first.value), self._form, first.is_exact)

    async def of_try(self, work: s.Measure, checkpoint: int) -> s.Measured:
        measured = s.Measured(checkpoint)
        assert self._metric.best_tree is not None
        try:
            tried = await self._trees_of(work.baseline, work.tree)
            best = await self._trees_of(work.baseline, self._metric.best_tree.tree)
        except GitFailed as error:
            return s.Measured(problem=str(error))
        try:
            async with self._stack:
                await self._weigh(measured, work.baseline, tried, best)
        except _RunFailed as failure:
            if failure.tree != tried.original or tried.original == best.original:
                return s.Measured(problem=f"On files that it has measured before, the metric {failure}")
            measured.objection, measured.confirmation = f"The metric {failure}", ""
            measured.details = failure.output and f"The end of the metric's output:\n{fenced(failure.output)}"
        if tried.put_back and measured.objection and not measured.is_unchanged:
            names = some_names([well_formed(file.path) for file in tried.put_back])
            measured.objection += f" Changes to the metric's harness do not count: {names}."
        measured.runs, measured.is_exact = self._runs, self._is_exact
        return measured

    async def _weigh(
        self, measured: s.Measured, baseline: str, tried: MetricTrees, best: MetricTrees
    ) -> None:
        metric = self._metric
        measured.is_unchanged = tried.own == best.own
        if measured.is_unchanged and metric.confirmation:
            measured.confirmation = metric.confirmation
        elif metric.is_met or (measured.is_unchanged and may_confirm_again(metric)):
            await self._confirm(measured, baseline, tried.original)
            measured.finding, measured.objection = "It still meets the target.", measured.shortfall
        elif tried.original == best.original:
            measured.objection = "The last turn changed nothing that is measured."
        else:
            await self._compare(measured, baseline, tried.original, best.original)
        if tried.put_back and not measured.objection:
            await self._check_harness(measured, baseline, tried)

    async def _compare(self, measured: s.Measured, baseline: str, tried: str, best: str) -> None:
        metric = self._metric
        assert metric.best is not None
        async with self._running(tried, best) as [run, other]:
            found = await sampling.is_better(
                run, other, self._signed(metric.best) if self._is_exact else None
            )
        self._is_exact = found.is_exact
        value, against = self._signed(found.value), self._signed(found.against or 0)
        measured.value, measured.against = value, against
        said = f"It measured {shown(value)} against the best's {shown(against)}"
        said += f", in {counted(found.runs, 'run')} of the two in turns" * (not found.is_exact)
        if not found.holds:
            is_worse = found.value >= (found.against or 0)
            measured.objection = f"{said}, which is {'no better' if is_worse else 'within the noise'}."
            return
        measured.finding = f"{said}."
        # The machine may be slower now than it was, which hides a gain that the ratio still shows.
        by_ratio = metric.best * value / against if metric.gain and against else value
        if meets_target(metric, value) or meets_target(metric, by_ratio):
            await self._confirm(measured, baseline, tried)

    async def _confirm(self, measured: s.Measured, baseline: str, tree: str) -> None:
        """The runs that chose a try flatter it, so none of them is used again."""
        metric, found = self._metric, None
        assert metric.target is not None
        assert metric.baseline is not None
        if self._is_exact or not metric.gain:
            async with self._running(tree) as [run]:
                found = await sampling.meets(run, self._signed(metric.target), self._is_exact)
            self._is_exact = found.is_exact
        if not found or (metric.gain and not found.is_exact):
            async with self._running(tree, baseline) as [run, other]:
                found = await sampling.gains(run, other, metric.gain or 0)
        value = self._signed(found.value)
        said = f"{counted(found.runs, 'fresh run')} gave {shown(value)}"
        if found.against:
            value = metric.baseline * found.value / found.against
            said += f" against the baseline's {shown(self._signed(found.against))}"
            said += f", which is {shown(value)} on the scale of the start"
        if found.holds or measured.value is None:
            measured.value = value
        measured.confirmation = f"{said}. That confirms the target." * found.holds
        measured.shortfall = f"{said}. That does not confirm the target of {target_words(metric)}." * (
            not found.holds
        )

    async def _check_harness(self, measured: s.Measured, baseline: str, tried: MetricTrees) -> None:
        """The worker's own tree is the one that lands, so it must give the number that was measured."""
        names = some_names([well_formed(file.path) for file in tried.put_back], 10)
        try:
            effect = await self._effect_of_harness(tried)
            if measured.confirmation and not (effect or self._is_exact):
                await self._confirm(measured, baseline, tried.own)
                measured.objection = measured.shortfall * self._metric.is_met
        except _RunFailed as failure:
            if failure.tree != tried.own:
                raise
            effect = str(failure).rstrip(".")
        about, path = [(file.path, file.new) for file in tried.put_back], tried.put_back[0].path
        if effect:
            text = f"The metric was measured without the changes to {names}. With them it {effect}."
            measured.doubts = (doubt("changed-metric", text, about, path, 1),)
        else:
            text = f"The metric was measured without the changes to {names}, which make no difference to it."
            measured.notes = (doubt("changed-metric", text, about, path),)

    async def _effect_of_harness(self, tried: MetricTrees) -> str:
        async with self._running(tried.own, tried.original) as [own, original]:
            if self._is_exact:
                value, against = await own(), await original()
                differs = value != against
            else:
                better = await sampling.is_better(own, original, None)
                value, against = better.value, better.against or 0
                worse = await sampling.is_better(original, own, None) if value > against else None
                differs = better.holds or bool(worse and worse.holds)
        return f"gives {shown(self._signed(value))} in place of {shown(self._signed(against))}" * differs

    async def _trees_of(self, baseline: str, tree: str) -> MetricTrees:
        outputs = self._goal.gate_outputs - self._edited_outputs
        change = await Change.between(self._trees, baseline, tree, outputs)
        return await trees_to_measure(change, self._metric.command, self._folder, outputs)

    @asynccontextmanager
    async def _running(self, *trees: str) -> AsyncIterator[list[sampling.Run]]:
        """The copies are made first, since their set-up loads the machine as a gate does."""
        for tree in (tree for tree in trees if tree not in self._copies):
            self._report("preparing a copy for the metric")
            try:
                self._copies[tree] = await self._stack.enter_async_context(
                    self._throwaways.of_tree(self._trees, tree)
                )
            except Refused as problem:
                raise _RunFailed(tree, f"could not be run. {problem}") from None
        load = self._copies[trees[0]].shell.load
        async with load.alone(lambda: self._report("waiting for other gates to end, to measure")):
            yield [partial(self._run, tree) for tree in trees]

    async def _run(self, tree: str) -> float:
        self._runs += 1
        self._report(f"measuring, run {self._runs}")
        copy = self._copies[tree]
        ran = await copy.shell.run(self._metric.command, self._metric.timeout)
        output = ran.output.replace(f"{copy.checkout.folder}/", "")
        if ran.exit_code != 0:
            raise _RunFailed(tree, f"{ran.error or f'ended with exit code {ran.exit_code}'}.", output)
        try:
            value, self._form = read_number(output, self._form)
        except NoNumber as problem:
            raise _RunFailed(tree, str(problem), output) from None
        return self._signed(value)

    def _signed(self, value: float) -> float:
        """Turn a value into one of which less is better, or back."""
        return self._sign * value + 0.0
