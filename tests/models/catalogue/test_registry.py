import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from faultgraph.models import create_model, find_model, list_models, register_model
from faultgraph.models.catalogue import registry
from faultgraph.models.errors import ModelError

ROOT = Path(__file__).parents[3]
ROLES = {
    "paper": "gin_st sa_lgcn",
    "ablation": "cheb_sagpool cheb_topk lgcn_diffpool lgcn_topk uwg_gin_st wg_gin",
    "baseline": "chebynet cnn dca_bigru gat gcn gin graphsage minirocket mrf_gcn resnet18 transformer wdcnn",
    "stand-in": "latent_gcn ncgcn res_gat",
    "control": "forest level mlp",
}
NET = """
from torch import nn
{header}

class Net(nn.Module):
    def __init__(self, in_features, num_classes, hidden: int = {hidden}):
        super().__init__()
        self.linear = nn.Linear(in_features, num_classes)

    def forward(self, x):
        return self.linear(x)
"""


@pytest.fixture(autouse=True)
def private_registry(monkeypatch):
    list_models()
    monkeypatch.setattr(registry._models, "_entries", dict(registry._models.entries))
    monkeypatch.setattr(sys, "path", list(sys.path))


def write_net(folder, header="", hidden="8", name="net.py"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(NET.format(header=header, hidden=hidden))
    return f"{folder / name}:Net"


def test_every_model_records_what_it_is():
    for role, names in ROLES.items():
        specs = [find_model(name) for name in names.split()]
        assert all(
            spec.role == role and spec.source and spec.summary and spec.file.is_file() for spec in specs
        )
        assert all((spec.ablates in ROLES["paper"].split()) == (role == "ablation") for spec in specs)
    ours = [name for name in list_models() if not find_model(name).faithful]
    assert ours == ["latent_gcn", "mrf_gcn", "ncgcn", "res_gat"]
    assert list_models("cheb*") == ["cheb_sagpool", "cheb_topk", "chebynet"]


def test_the_docs_give_every_networks_parameter_count():
    rows = (ROOT / "docs/models.md").read_text().splitlines()
    for name in list_models():
        if not find_model(name).estimator:
            with torch.device("meta"):
                count = sum(each.numel() for each in create_model(name, 512, 10).parameters())
            assert any(row.startswith(f"| `{name}` ") and f" {count:,} |" in row for row in rows), name


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("SA-LGCN", {}, "Did you mean 'sa_lgcn'"),
        ("gcn", {"hiden": 8}, "Did you mean 'hidden'"),
        ("gcn", {"order": 2}, "Unknown gcn setting 'order'"),
        ("mlp", {"k": 2}, "Unknown mlp setting 'k'"),
        ("gcn", {"graph": "pth"}, "Did you mean 'path'"),
        ("gcn", {"hidden": 10**9}, "less than or equal to 8192"),
        ("gat", {"heads": 3}, "multiple of heads=3"),
        ("forest", {}, "no network"),
    ],
)
def test_bad_names_and_settings_are_explained(name, settings, message):
    with pytest.raises(ModelError, match=message):
        create_model(name, 16, 3, **settings)


def test_a_class_or_a_function_registers():
    @register_model
    class Mine(nn.Linear):
        def __init__(self, in_features, num_classes, bias: bool = True, activation=torch.relu):
            super().__init__(in_features, num_classes, bias)

    @register_model("small_gcn", source="A. Author 2020", faithful=False)
    def build(in_features, num_classes, hidden=8):
        return create_model("gcn", in_features, num_classes, hidden=hidden)

    assert create_model("Mine", 4, 3, bias="false").bias is None
    assert find_model(Mine).settings == {"bias": True}
    spec = find_model("small_gcn")
    assert (spec.settings, spec.role, spec.faithful, spec.file) == (
        {"hidden": 8},
        "user",
        False,
        Path(__file__),
    )
    with pytest.raises(ModelError, match="'gcn' is defined in"):
        register_model("gcn")(Mine)
    with pytest.raises(ModelError, match="not an object of type Mine"):
        register_model(Mine(4, 3))


def test_the_class_count_is_found_by_name():
    class Tutorial(nn.Linear):
        def __init__(self, in_feats, h_feats, num_classes):
            super().__init__(in_feats, num_classes)

    assert create_model(Tutorial, 4, 3, h_feats=16).out_features == 3
    with pytest.raises(ModelError, match="needs its setting 'h_feats'"):
        create_model(Tutorial, 4, 3)


def test_an_installed_package_adds_models(tmp_path):
    write_net(tmp_path, name="lab_models.py")
    (tmp_path / "lab-1.0.dist-info").mkdir()
    (tmp_path / "lab-1.0.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1.0\n")
    entries = "[faultgraph.models]\nlab_net = lab_models:Net\nlab_broken = lab_missing:Net\n"
    (tmp_path / "lab-1.0.dist-info/entry_points.txt").write_text(entries)
    sys.path.insert(0, str(tmp_path))
    assert list_models("lab_*") == ["lab_broken", "lab_net"]
    assert create_model("lab_net", 4, 3)(torch.ones(1, 2, 4)).shape == (1, 2, 3)
    assert find_model("lab_net").source == "lab"
    with pytest.raises(ModelError, match=r"'lab_broken'.*No module named 'lab_missing'"):
        find_model("lab_broken")


def test_each_folder_keeps_its_own_siblings_and_edits_are_seen(tmp_path):
    references = {}
    for width in (11, 22):
        references[width] = write_net(tmp_path / f"v {width}", "from net_parts import WIDTH", "WIDTH")
        (tmp_path / f"v {width}/net_parts.py").write_text(f"WIDTH = {width}")
    assert [find_model(each).settings["hidden"] for each in references.values()] == [11, 22]
    assert find_model(references[22]).builder is find_model(references[22]).builder
    (tmp_path / "v 22/net_parts.py").write_text("WIDTH = 33")
    assert [find_model(each).settings["hidden"] for each in references.values()] == [11, 33]


def test_a_file_may_register_its_model_and_be_edited(tmp_path):
    for hidden in (1, 2):
        reference = write_net(tmp_path, "from faultgraph.models import register_model", hidden)
        with (tmp_path / "net.py").open("a") as file:
            file.write("register_model(Net, name='mine', source='Me')\n")
        assert find_model(reference) is find_model(f"{tmp_path}/net.py:mine") is find_model("mine")
        assert find_model("mine").settings == {"hidden": hidden}


@pytest.mark.parametrize(
    ("header", "suffix", "message"),
    [
        ("", ":Nett", "Did you mean 'Net'"),
        ("", "", r"after a colon: .*net.py:Net"),
        ("", ":nn", "not an object of type module"),
        ("", ".missing.py:Net", "Cannot read .*missing.py: No such file"),
        ("1 / 0", ":Net", r"ZeroDivisionError: division by zero \(net.py, line 3\)"),
        ("def (", ":Net", "SyntaxError.*line 3"),
        ("raise SystemExit(2)", ":Net", "SystemExit"),
    ],
)
def test_a_bad_file_gets_one_message(tmp_path, header, suffix, message):
    write_net(tmp_path, header)
    with pytest.raises(ModelError, match=message):
        find_model(f"{tmp_path}/net.py{suffix}")


def test_dgl_loads_on_demand_and_a_broken_one_names_the_cure(tmp_path):
    (tmp_path / "dgl.py").write_text("raise OSError('libdgl.so is missing')")
    script = f"""
import sys
import faultgraph.models.ops, faultgraph.models.settings
assert "dgl" not in sys.modules
sys.path.insert(0, {str(tmp_path)!r})
try:
    from faultgraph.models import dgl
except ValueError as error:
    print(error)
del sys.path[0]
import faultgraph.models.dgl_import
from dgl.nn import GraphConv
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "libdgl.so is missing" in done.stdout and "pip install" in done.stdout
