"""A command's help with examples first, and its many options under headings."""

import click

_EXAMPLES = {
    "Make the tests pass, here": 'goalgate run "Make the tests pass" --gate "pytest -q"',
    "Work on a branch while you carry on": 'goalgate run "Add an export" --worktree --mode auto --max-cost 5',
    "Improve a number": 'goalgate run "Speed it up" --metric "python bench.py" --minimize --target 20%',
}
_GROUPS = {
    "The goal and its gates": "file name gate protect allow-new trust",
    "Tests that already fail": "no-baseline allow-existing known-failure passes",
    "The worker": "mode effort sandbox allow-network",
    "Limits": "max-turns max-tokens max-cost max-time",
    "Worktrees": "worktree after include-changes setup attempts attempt-model",
    "A goal on a number": "metric minimize maximize target metric-timeout",
    "Stronger proof": "strict hidden-gate hidden-files examine mutate",
    "Carrying on": "resume reply remove-gate accept",
}
_THE_REST = "Output"


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.name == "run":
            with formatter.section("Examples"):
                for purpose, line in _EXAMPLES.items():
                    formatter.write(f"  # {purpose}\n  {line}\n")
        headings = {f"--{flag}": heading for heading, flags in _GROUPS.items() for flag in flags.split()}
        rows: dict[str, list[tuple[str, str]]] = {heading: [] for heading in (*_GROUPS, _THE_REST)}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                rows[headings.get(option.opts[0], _THE_REST)].append(row)
        for heading in filter(rows.get, rows):
            with formatter.section(heading):
                formatter.write_dl(rows[heading])
