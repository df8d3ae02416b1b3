"""A study's models and methods, and the typed configuration that each model is given."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from faultgraph.bench.code.definitions import Definition, load_method, load_model
from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.options import PER_MODEL, STUDY_WIDE, UNSWEPT, Treatment, parse
from faultgraph.bench.study.study import Study, as_list, short_name
from faultgraph.bench.study.sweeps import Point, draw, expand
from faultgraph.models.catalogue.registry import ModelSpec, find_model
from faultgraph.models.methods.base import Method
from faultgraph.models.methods.registry import method_settings
from faultgraph.models.recipe import Recipe
from faultgraph.models.settings import refuse_unknown, settings_of, unknown_name, validate_settings

_OURS = {*UNSWEPT, *STUDY_WIDE, *PER_MODEL}


@dataclass(frozen=True)
class ModelConfig:
    """One way to build and train the study's model `name`. An estimator has no recipe.

    `variant` has the swept values that make it a line of its own in the tables, and `searched` those that
    tell it from the other candidates of its search.
    """

    name: str
    settings: dict[str, Any]
    treatment: Treatment
    recipe: Recipe | None
    method: str
    method_settings: dict[str, Any]
    variant: dict[str, Any]
    searched: dict[str, Any]


class Models:
    """The models and methods of a study by name. Every setting must reach one, or the study itself."""

    def __init__(self, study: Study) -> None:
        self.models = {name: load_model(entry["model"]) for name, entry in study.models.items()}
        self.methods: dict[str, Definition[type[Method]]] = {"erm": load_method("erm")}
        self.ablates: dict[str, str | None] = {}
        self.shared = self._with_methods(study.settings)
        self._own = {name: self._with_methods(entry) for name, entry in study.models.items()}
        for given in [self.shared, *self._own.values()]:
            for name in [name for name in self.methods if isinstance(given.get(name), Mapping)]:
                given |= {f"{name}.{key}": value for key, value in given.pop(name).items()} | given
        for name, own in self._own.items():
            del own["model"]
            self.ablates[name] = self._parent(name, own.pop("ablates", None))
            self._check_own(name, own)
        known = _OURS.union(*map(self._accepted, self.models))
        if unknown := sorted(self.shared.keys() - known):
            owner, dot, _ = unknown[0].rpartition(".")
            if dot and owner not in self.methods:
                raise UsageError(
                    unknown_name("model or method of this study", owner, [*self.models, *self.methods])
                )
            raise UsageError(unknown_name("setting", unknown[0], sorted(known | {"data", "models"})))

    def configure(self, name: str, shared: Mapping[str, Any], trials: int | None = None) -> list[ModelConfig]:
        """Every variant of a model, or in a search its candidates. It takes what it knows of `shared`."""
        spec = self.models[name].value
        accepted = self._accepted(name) - {*UNSWEPT, *STUDY_WIDE}
        given = {key: value for key, value in shared.items() if key in accepted}
        given |= ({"input": spec.input} if spec.input else {}) | (
            {"recipe": spec.name} if spec.own_recipe else {}
        )
        given |= self._own[name]
        # Never a candidate of a search, whose validation samples cannot show what adaptation gains.
        methods = expand({"method": given.pop("method", "erm")})
        return [config for method in methods for config in self._variants(name, method, given, trials)]

    def describe(self, config: ModelConfig) -> dict[str, Any]:
        """Every setting that applies to a configuration, with the defaults."""
        of_method = method_settings(self.methods[config.method].value) | config.method_settings
        settings = self.models[config.name].value.settings | config.settings | asdict(config.treatment)
        settings |= asdict(config.recipe) if config.recipe else {}
        return (
            settings | {"method": config.method} | {f"{config.method}.{k}": v for k, v in of_method.items()}
        )

    def _variants(
        self, name: str, method: Point, given: dict[str, Any], trials: int | None
    ) -> Iterator[ModelConfig]:
        spec, chosen = self.models[name].value, method.settings["method"]
        kind, keys = self.methods[chosen].value, self._method_keys(chosen)
        points = expand({k: v for k, v in given.items() if k in PER_MODEL or k in spec.settings or k in keys})
        for point in draw(points, trials) if trials else points:
            values = point.settings
            settings = spec.validate(
                {k: v for k, v in values.items() if k in spec.settings and k not in PER_MODEL}
            )
            of_method = validate_settings(kind, {keys[k]: values[k] for k in keys if k in values}, chosen)
            treatment = parse(Treatment(), values)
            origin, recipe = ("none", None) if spec.estimator else _starting_recipe(spec, treatment.recipe)
            if recipe:
                refuse_unknown(kind.recipe, settings_of(Recipe), f"{chosen}.recipe")
                recipe = parse(recipe, {**kind.recipe, **values})
            variant, searched = (method.swept, point.swept) if trials else (method.swept | point.swept, {})
            treatment = replace(treatment, recipe=origin)
            yield ModelConfig(name, settings, treatment, recipe, chosen, of_method, variant, searched)

    def _with_methods(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A copy of `given` that has each method's name in the study in place of its reference."""
        names = []
        for reference in as_list(given.get("method", [])):
            method, name = load_method(reference), short_name(reference)
            names.append(name := name.strip() if method.owner else name.strip().lower())
            if self.methods.setdefault(name, method).code != method.code:
                raise UsageError(f"Two methods are called {name}; rename one of their classes.")
        return {**given, "method": names} if "method" in given else dict(given)

    def _method_keys(self, method: str) -> dict[str, str]:
        """The keys that reach a method, with the setting of each. METHOD.key comes last, and so wins."""
        settings = method_settings(self.methods[method].value)
        return {key: key for key in settings if key not in _OURS} | {
            f"{method}.{key}": key for key in settings
        }

    def _accepted(self, name: str) -> set[str]:
        spec = self.models[name].value
        if spec.estimator:
            return set(spec.settings)
        methods = self._own[name].get("method", self.shared.get("method", []))
        return {*spec.settings, *PER_MODEL}.union(*map(self._method_keys, methods))

    def _check_own(self, name: str, own: dict[str, Any]) -> None:
        if own.get("method") == ["erm"] and self.models[name].value.estimator:
            del own["method"]
        if not (unknown := sorted(own.keys() - self._accepted(name))):
            return
        if "method" in unknown:
            raise UsageError(
                f"{name} is a scikit-learn estimator, and methods train networks; remove its method."
            )
        if unknown[0] in [*UNSWEPT, *STUDY_WIDE]:
            raise UsageError(
                f"{unknown[0]} is the same for all models, so {name} cannot have its own. "
                "In a file, put it above the first [models...] heading."
            )
        raise UsageError(unknown_name(f"setting of {name}", unknown[0], self._accepted(name)))

    def _parent(self, name: str, stated: Any) -> str | None:
        """The model of which `name` is an ablation."""
        others = [other for other in self.models if other != name]
        if stated is not None and stated not in others:
            raise UsageError(unknown_name(f"model that {name} ablates", str(stated), others))
        return stated or self.models[name].value.ablates


def _starting_recipe(spec: ModelSpec, asked: str) -> tuple[str, Recipe]:
    if asked in ("published", spec.name) and spec.recipe:
        return asked, spec.recipe
    if asked in ("shared", "published"):
        return "shared", Recipe()
    if borrowed := find_model(asked).recipe:
        return asked, borrowed
    raise UsageError(f"{asked} has no recipe of its own to lend; use recipe=shared.")
