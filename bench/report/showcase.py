"""Which runs the costly figures are drawn from. The choice never looks at how well a run did."""

from dataclasses import dataclass
from functools import cached_property

from faultgraph.bench.report.choices import Choices
from faultgraph.bench.report.scenarios import Contender, Scenario, Selection, task_name
from faultgraph.bench.results.grouping import TaskKey, grouped

MOST_MODELS = 3


@dataclass(frozen=True, eq=False)
class Showcase:
    """The tasks, seed and models that stand for a scenario in curves, confusion, t-SNE and attention."""

    scenario: Scenario
    choices: Choices

    @cached_property
    def tasks(self) -> list[TaskKey]:
        """The tasks that confusion matrices add up. Other figures show the first."""
        tasks = list(self.scenario.by_task)
        return [task for task in tasks if task.test_on == self.choices.condition] or tasks

    @property
    def seed(self) -> int:
        return self.scenario.seeds[0] if self.choices.seed is None else self.choices.seed

    @property
    def title(self) -> str:
        tasks = self.scenario.by_task
        return self.scenario.title() + (f", {task_name(tasks[self.tasks[0]].first)}" * (len(tasks) > 1))

    @cached_property
    def models(self) -> list[Contender]:
        """The models that get figures of their own: those asked for, else the user's and the papers'."""
        contenders = [c for c in self.scenario.contenders if c.place == 0 and self.row(c) is not None]
        if self.choices.models:
            return [contender for contender in contenders if contender.model in self.choices.models]
        main = [c for roles in (["user"], ["paper", "ours"]) for c in contenders if c.info.role in roles]
        firsts = [same[0] for same in grouped(main, lambda c: c.info.base).values()]
        return firsts[:MOST_MODELS] or contenders[:1]

    def seeds(self, contender: Contender) -> dict[int, int]:
        """The numbers of the first task's finished rows, by seed."""
        rows = zip(contender.numbers, contender.rows, strict=True)
        return {row.seed: number for number, row in rows if row.task == self.tasks[0] and not row.error}

    def row(self, contender: Contender) -> int | None:
        return self.seeds(contender).get(self.seed)

    def rows(self, contender: Contender) -> Selection | None:
        """The seed's rows in all `tasks`, unless one of them failed."""
        found = contender.by(lambda row: row.seed == self.seed and row.task in self.tasks).get(True)
        return None if found and found.failed else found


# What each panel of a figure shows, by its title. All are of one data set.
PanelRuns = dict[str, tuple[Showcase, Contender]]
