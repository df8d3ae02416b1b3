from dataclasses import dataclass, field
from typing import Annotated, Literal

import pytest
from annotated_types import Ge

from faultgraph.models.errors import ModelError
from faultgraph.models.settings import REQUIRED, settings_of, unknown_name, validate_settings


@dataclass
class Options:
    hidden: Annotated[int, Ge(1)] = 8
    rate: float = 0.1
    kind: Literal["knn", "none"] = "knn"
    flag: bool = True
    limit: int | None = 3
    widths: tuple[int, ...] = (1,)
    names: list[str] = field(default_factory=list)


def untyped(size, hidden=8, dropout=0, rate=0.1, flag=False, extra=None, odd: "Missing" = 2, **rest):  # noqa: F821
    pass


def test_defaults_come_from_the_signature():
    assert settings_of(Options) == vars(Options())
    assert settings_of(untyped)["size"] is REQUIRED
    assert "rest" not in settings_of(untyped)


@pytest.mark.parametrize(
    ("target", "name", "given", "expected"),
    [
        (Options, "hidden", " 64", 64),
        (Options, "hidden", 64.0, 64),
        (Options, "rate", "1e-3", 1e-3),
        (Options, "rate", 1, 1.0),
        (Options, "kind", "KNN", "knn"),
        (Options, "kind", "None", "none"),
        (Options, "flag", "False", False),
        (Options, "limit", "none", None),
        (Options, "widths", "4, 8", (4, 8)),
        (Options, "widths", 4, (4,)),
        (Options, "names", [1, "a"], ["1", "a"]),
        (untyped, "hidden", "64", 64),
        (untyped, "dropout", "0.5", 0.5),
        (untyped, "flag", "true", True),
        (untyped, "extra", "3", 3),
        (untyped, "extra", True, True),
        (untyped, "extra", "mean", "mean"),
        (untyped, "odd", "5", 5),
    ],
)
def test_values_take_their_types(target, name, given, expected):
    result = validate_settings(target, {name: given}, "net")
    assert result == {name: expected}
    assert type(result[name]) is type(expected)


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("hidden", 0, "hidden=0 for net.*greater than or equal to 1"),
        ("hidden", "6.5", "integer"),
        ("hidden", True, "true or false"),
        ("rate", "nan", "finite"),
        ("rate", float("inf"), "finite"),
        ("rate", "0,5", "number"),
        ("kind", "kmn", "Did you mean 'knn'"),
        ("widths", "4,x", "integer"),
        ("hiden", 4, "Did you mean 'hidden'"),
    ],
)
def test_bad_values_are_named(name, given, message):
    with pytest.raises(ModelError, match=message):
        validate_settings(Options, {name: given}, "net")


def test_the_nearest_name_ignores_case_and_hyphens():
    assert "Did you mean" not in unknown_name("graph", "cosine", ["knn", "none", "path"])
    assert "Did you mean 'gcn'" in unknown_name("model", "gnc", ["cnn", "gcn", "gin"])
    assert "Did you mean 'sa_lgcn'" in unknown_name("model", "SA-LGCN", ["gcn", "sa_lgcn"])
    assert unknown_name("model", "zzz", ["b", "a"]) == "Unknown model 'zzz'. Choose from: a, b."
