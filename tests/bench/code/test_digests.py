"""A digest changes with what code does, and with nothing else."""

import pytest

from faultgraph.bench.code.definitions import load_model
from faultgraph.bench.code.digests import code_of
from faultgraph.models import ModelError
from faultgraph.models.catalogue.opened_files import _library_folders

NET = '''"""A module."""
import torch
from torch import nn
from digest_parts import scale, WIDTH
from faultgraph.models import register_model

UNUSED = 1
TABLE = {}

def enter(function):
    TABLE[function.__name__] = function
    return function

@enter
def act(x):
    return x.relu()

def helper(x):
    return x + 1

class Other(nn.Module):
    size = 1

class Net(nn.Module):
    """A network."""

    def __init__(self, in_features, num_classes):
        super().__init__()
        assert num_classes > 1, "too few"
        if in_features < 1:
            raise ValueError(f"bad {in_features}")
        print(f"built {num_classes}", end="")
        self.head = nn.Linear(in_features, num_classes, bias=WIDTH > 2)

    def forward(self, x):
        from digest_late import shift
        return self.head(TABLE["a" + "ct"](shift(scale(helper(x))))).mean(1)

torch.set_flush_denormal(False)

if __name__ == "__main__":
    print(Other, 1)
'''
FILES = {
    "net.py": NET,
    "digest_parts.py": "WIDTH = 3\ndef scale(x):\n    return 2 * x\ndef spare(x):\n    return 5 * x\n",
    "digest_late.py": "def shift(x):\n    return x - 7\n",
}


def digest(folder, old="", new=""):
    assert not old or sum(text.count(old) for text in FILES.values()) == 1
    for name, text in FILES.items():
        (folder / name).write_text(text.replace(old, new))
    return load_model(f"{folder / 'net.py'}:Net").code.digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"""A module."""', "# a comment"),
        ('"""A network."""', ""),
        ("def helper(x):", 'def helper(x):\n    """Helps."""'),
        ("too few", "give more classes"),
        ("bad {in_features}", "{in_features} is too narrow"),
        ("built {", "made {"),
        ("UNUSED = 1", "UNUSED = 2"),
        ("size = 1", "size = 2"),
        ("class Other", "import json\nclass New(nn.Linear):\n    json = json\nclass Other"),
        ("class Other", "@register_model\nclass Digested(nn.Linear):\n    pass\nclass Other"),
        ("UNUSED = 1", "from faultgraph.bench import Study\nstudy = Study(snr=[0], k=range(3))"),
        ("5 * x", "6 * x"),
        ("Other, 1", "Other, 2"),
    ],
)
def test_words_and_unrelated_definitions_do_not_count(tmp_path, monkeypatch, old, new):
    from faultgraph.models.catalogue.registry import _models

    monkeypatch.setattr(_models, "_entries", dict(_models.entries))
    assert digest(tmp_path, old, new) == digest(tmp_path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x + 1", "x + 2"),
        ("2 * x", "3 * x"),
        ("WIDTH = 3", "WIDTH = 1"),
        ("x - 7", "x - 8"),
        ("x.relu()", "x.tanh()"),
        ("denormal(False)", "denormal(bool())"),
        ("import scale,", "import spare as scale,"),
        ("in_features < 1", "in_features < 2"),
        ("UNUSED = 1", "nn.Linear.marked = nn.Linear.__dict__.get('marked')"),
    ],
)
def test_whatever_the_model_can_run_counts(tmp_path, old, new):
    assert digest(tmp_path, old, new) != digest(tmp_path)


@pytest.mark.parametrize(
    "source",
    [
        "def one(x): return {}\ndef Net(in_features, num_classes): return globals()['o' + 'ne'](1)",
        "KINDS = []\nclass Base:\n def __init_subclass__(cls): KINDS.append(cls)\n"
        "class One(Base): size = {}\ndef Net(in_features, num_classes): return KINDS[0]()",
        "register_model(lambda in_features, num_classes: {}, name='Net')",
        "def make(size): return lambda in_features, num_classes: size\nregister_model('Net')(make({}))",
        "from faultgraph.models import create_model\n@register_model('inner')\ndef other(a, b): return {}\n"
        "def Net(in_features, num_classes): return create_model('inner', in_features, num_classes)",
    ],
    ids=["a computed name", "a table of subclasses", "a registered lambda", "a registered closure", "a name"],
)
def test_code_that_no_name_leads_to_counts(tmp_path, monkeypatch, source):
    from faultgraph.models.catalogue.registry import _models

    monkeypatch.setattr(_models, "_entries", dict(_models.entries))
    digests = set()
    for body in "12":
        (tmp_path / "net.py").write_text(
            f"from faultgraph.models import register_model\n{source.format(body)}"
        )
        digests.add(load_model(f"{tmp_path / 'net.py'}:Net").code.digest)
    assert len(digests) == 2


def test_the_place_of_a_file_does_not_count(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "b").mkdir()
    assert digest(tmp_path / "a") == digest(tmp_path / "b")


def test_a_class_from_a_script_counts_by_the_values_that_it_uses():
    def from_script(width=3, doc="One.", other=0):
        scope = {"__name__": "__main__"}
        source = f"""
from torch import nn
WIDTH, OTHER = {width}, {other}
class Net(nn.Module):
    {doc!r}
    def __init__(self, in_features, num_classes):
        {doc!r}
        super().__init__()
        self.layers = [nn.Linear(in_features, WIDTH) for _ in range(2)]
"""
        exec(source, scope)
        return code_of(scope["Net"]).digest

    assert from_script() == from_script(doc="Two.", other=1) != from_script(width=4)


@pytest.mark.parametrize(
    "top",
    [
        "value = torch.full((2, 3), {}).T",
        "value = torch.nn.LayerNorm({})",
        "value = torch.tensor({}, dtype=torch.bfloat16)",
        "@functools.cache\ndef value(): return {}",
    ],
)
def test_a_scripts_tensors_and_cached_functions_count_by_content(top):
    scripts = [{"__name__": "__main__"} for _ in range(3)]
    for script, number in zip(scripts, "112", strict=True):
        exec(f"import functools, torch\n{top.format(number)}\ndef build(): return value", script)
    first, same, other = (code_of(script["build"]).digest for script in scripts)
    assert first == same != other


def test_a_variable_that_cannot_be_digested_gets_one_clear_error():
    script = {"__name__": "__main__"}
    exec("import threading\nlock = threading.Lock()\ndef build(): return lock", script)
    with pytest.raises(ModelError, match=r"build uses a variable.*lock.*file\.py"):
        code_of(script["build"])


def test_a_file_that_is_named_after_the_source_is_mentioned(tmp_path):
    source = "import pathlib\ndef Net(in_features, num_classes): pathlib.Path(__file__).with_suffix('.h5')"
    (tmp_path / "net.py").write_text(source)
    assert str(tmp_path / "net.h5") in load_model(f"{tmp_path / 'net.py'}:Net").code.mentions


def test_a_library_on_the_path_is_not_taken_for_the_users_code(tmp_path, monkeypatch):
    for name in ["site/far_library/__init__.py", "site/far_library-1.0.dist-info/RECORD", "site/near.py"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    source = "import far_library, near\ndef Net(in_features, num_classes): return far_library, near"
    (tmp_path / "net.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr("faultgraph.bench.code.digests.LIBRARY_FOLDERS", _library_folders())
    assert [file.name for file in load_model(f"{tmp_path / 'net.py'}:Net").code.files] == [
        "net.py",
        "near.py",
    ]


def test_an_edited_cell_of_a_notebook_registers_its_model_again(monkeypatch):
    from faultgraph.models.catalogue.registry import _models

    monkeypatch.setattr(_models, "_entries", dict(_models.entries))
    notebook, digests = {"__name__": "__main__"}, set()
    for cell in "12":
        source = (
            f"from faultgraph.models import register_model\n@register_model\ndef cell(a, b): return {cell}"
        )
        exec(compile(source, f"{cell}.py", "exec"), notebook)
        digests.add(load_model("cell").code.digest)
    assert len(digests) == 2
