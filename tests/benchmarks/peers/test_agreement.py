"""The peers are the same networks as ours, so that their times can be set against ours."""

import copy

import pytest
import torch

from faultgraph.models import create_model

from . import networks
from .training import LIBRARIES, build_graphs


@pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)
@pytest.mark.parametrize("name", ["sa_lgcn", "gin_st", "gcn", "gat", "chebynet", "gin"])
def test_logits_and_loss_terms_agree(name, library):
    torch.manual_seed(0)
    ours = create_model(name, 24, 3, hidden=16, dropout=0)
    packed, labels = torch.randn(7, 10, 24), torch.arange(7)
    peer = networks.build(library, name, copy.deepcopy(ours))
    [batch] = library.loader(build_graphs(library, name, packed, labels, k=5), [list(range(7))])
    graphs, x, y = library.unpack(batch, "cpu")
    (logits, extra_loss), expected = peer(graphs, x), ours.output(packed)
    assert torch.equal(y, labels)
    torch.testing.assert_close(logits, expected.logits, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(extra_loss, expected.extra_loss or 0)
