"""Which runs the costly figures are drawn from. The choice never looks at how well a run did."""

from dataclasses import dataclass
from functools import cached_property

from faultgraph.bench.report.choices import Choices
from faultgraph.bench.report.scenarios import Contender, Scenario, Task, grouped, task_name

MOST_MODELS = 3


@dataclass(frozen=True, eq=False)
class Showcase:
    scenario: Scenario
    choices: Choices

    @cached_property
    def tasks(self) -> list[Task]:
        """The tasks that confusion matrices add up. Other figures show the first."""
        tasks = self.scenario.tasks
        return [task for task in tasks if task[1] == self.choices.condition] or tasks

    @property
    def seed(self) -> int:
        seeds = self.scenario.seeds
        return self.choices.seed if self.choices.seed is not None else seeds[0]

    @property
    def title(self) -> str:
        task = task_name(self.tasks[0])
        return self.scenario.title() + (f", {task}" if len(self.scenario.tasks) > 1 else "")

    @cached_property
    def models(self) -> list[Contender]:
        """Those that get figures of their own: the ones asked for, else the user's and the papers'."""
        contenders = [c for c in self.scenario.contenders if c.place == 0 and self.row(c) is not None]
        if self.choices.models:
            return [contender for contender in contenders if contender.model in self.choices.models]
        main = [c for roles in (["user"], ["paper", "ours"]) for c in contenders if c.info.role in roles]
        firsts = [same[0] for same in grouped(main, [c.info.base for c in main]).values()]
        return firsts[:MOST_MODELS] or contenders[:1]

    def seeds(self, contender: Contender) -> list[int]:
        """The finished rows of the first task."""
        task = contender.by_task.get(self.tasks[0])
        return [n for n, row in zip(task.numbers, task.rows, strict=True) if not row.error] if task else []

    def rows(self, contender: Contender) -> list[int]:
        """The seed's row of every task; none if one of them failed."""
        found = [
            (number, row)
            for number, row in zip(contender.numbers, contender.rows, strict=True)
            if row.seed == self.seed and (row.train_on, row.test_on) in self.tasks
        ]
        return [] if any(row.error for _, row in found) else [number for number, _ in found]

    def row(self, contender: Contender) -> int | None:
        rows = contender.results.manifest.rows
        return next((number for number in self.seeds(contender) if rows[number].seed == self.seed), None)


# The panels of one figure by their titles, all from one data set.
Exhibits = dict[str, tuple[Showcase, Contender]]
