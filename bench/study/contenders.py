"""What each model of a study is given: its settings, its input and its recipe."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.options import PER_MODEL, STUDY_WIDE, UNSWEPT, Treatment, pick
from faultgraph.bench.study.sweeps import Point, draw, expand
from faultgraph.models.catalogue.registry import ModelSpec, find_model
from faultgraph.models.recipe import Recipe
from faultgraph.models.settings import unknown_name


@dataclass(frozen=True)
class Candidate:
    """One way to build and train a model. `searched` is what tells it from the others of its search."""

    settings: dict[str, Any]
    treatment: Treatment
    recipe: Recipe | None
    searched: dict[str, Any]

    def describe(self, spec: ModelSpec) -> dict[str, Any]:
        recipe = asdict(self.recipe) if self.recipe else {}
        return spec.settings | self.settings | asdict(self.treatment) | recipe


@dataclass(frozen=True)
class Contender:
    """One line of a table. Outside a search it has one candidate."""

    model: str
    variant: Point
    candidates: list[Candidate]


def check_names(shared: dict[str, Any], own: dict[str, dict[str, Any]], specs: dict[str, ModelSpec]) -> None:
    """Every setting must reach something: a misspelt one would silently leave the default in place."""
    known = {*UNSWEPT, *STUDY_WIDE, *PER_MODEL, *(key for spec in specs.values() for key in spec.settings)}
    for key in sorted(shared.keys() - known):
        raise UsageError(unknown_name("setting", key, sorted(known | {"data", "models"})))
    for name, spec in specs.items():
        accepted = [*spec.settings, *([] if spec.estimator else PER_MODEL)]
        for key in sorted(own[name].keys() - set(accepted)):
            if key in [*UNSWEPT, *STUDY_WIDE]:
                raise UsageError(
                    f"{key} is the same for all models, so {name} cannot have its own. "
                    "In a file, put it above the first [models...] heading."
                )
            raise UsageError(unknown_name(f"setting of {name}", key, accepted))


def contenders(
    name: str, spec: ModelSpec, shared: dict[str, Any], own: dict[str, Any], trials: int | None
) -> list[Contender]:
    """`shared` are the study's settings, of which the model takes those that it knows; its `own` win."""
    accepted = {*spec.settings} - {*UNSWEPT, *STUDY_WIDE} | set(() if spec.estimator else PER_MODEL)
    given = {key: value for key, value in shared.items() if key in accepted}
    if spec.input:
        given["input"] = spec.input
    if spec.role == "ours":
        given["recipe"] = spec.name
    given |= own
    if trials:
        candidates = [_candidate(spec, point.settings, point.swept) for point in expand(given)]
        return [Contender(name, Point({}, {}), draw(candidates, trials))]
    return [Contender(name, point, [_candidate(spec, point.settings, {})]) for point in expand(given)]


def _candidate(spec: ModelSpec, given: dict[str, Any], searched: dict[str, Any]) -> Candidate:
    settings = spec.validate({key: value for key, value in given.items() if key not in PER_MODEL})
    treatment = Treatment(**pick(Treatment, given))
    if spec.estimator:
        return Candidate(settings, replace(treatment, recipe="none"), None, searched)
    origin, recipe = _starting_recipe(spec, treatment.recipe)
    return Candidate(
        settings, replace(treatment, recipe=origin), replace(recipe, **pick(Recipe, given)), searched
    )


def _starting_recipe(spec: ModelSpec, asked: str) -> tuple[str, Recipe]:
    if asked == "published" and spec.recipe:
        return asked, spec.recipe
    if asked in ("shared", "published"):
        return "shared", Recipe()
    if borrowed := find_model(asked).recipe:
        return asked, borrowed
    raise UsageError(f"{asked} has no recipe of its own to lend; use recipe=shared.")
