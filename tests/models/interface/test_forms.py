import pytest
from torch import nn

from faultgraph.models.interface.forms import Convention


class ReadsAField(nn.Module):
    def forward(self, data):
        layer = self.layer
        return layer(layer, data.x)


class ReadsAFieldOfSomethingElse(nn.Module):
    def forward(self, data):
        _, data = self.split(data)
        return data.x


@pytest.mark.parametrize(("model", "form"), [(ReadsAField, "pyg"), (ReadsAFieldOfSomethingElse, "packed")])
def test_the_form_is_found_where_python_3_13_fuses_two_loads_or_stores(model, form):
    assert Convention.of(model).form == form
