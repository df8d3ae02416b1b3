import pytest
import torch
from torch import nn
from torch.nn.utils.parametrizations import weight_norm

from faultgraph.models import ModelError, build_network, create_features, dgl, find_model, list_models

FEATURES = create_features("fft", window=512, nodes=6)
NETWORKS = [name for name in list_models() if not find_model(name).estimator]


def embed(model, **settings):
    network, x = build_network(find_model(model), FEATURES, 3, settings).eval(), torch.rand(4, 6, 256)
    output, embedding = network.embed(x)
    torch.testing.assert_close(output.logits, network(x).logits)
    assert embedding.requires_grad
    assert not any(each._forward_hooks for each in network.modules())
    return network.model, x, output.logits, embedding


@pytest.mark.parametrize("name", NETWORKS)
def test_a_built_in_embedding_is_what_its_classifier_reads(name):
    model, _, logits, embedding = embed(
        name, **{"hidden": 16} if "hidden" in find_model(name).settings else {}
    )
    classifier = getattr(model, "stages", model).classifier
    torch.testing.assert_close(classifier(embedding), logits.mean(1) if logits.ndim == 3 else logits)


class WithDecoder(nn.Module):
    def __init__(self, in_features, num_classes):
        super().__init__()
        self.position = nn.Parameter(torch.zeros(6, 1))
        self.head, self.norm = weight_norm(nn.Linear(8, num_classes)), nn.LayerNorm(num_classes)
        self.encoder, self.decoder = nn.Linear(in_features, 8), nn.Linear(5, in_features)

    def forward(self, x):
        hidden = self.encoder(x + self.position).relu()
        return self.norm(self.head(hidden)), (self.decoder(hidden[..., :5]) - x).square().mean()


def test_a_users_embedding_enters_the_layer_that_gives_the_classes_unless_it_names_another():
    class Named(WithDecoder):
        embedding_layer = "encoder"

    model, x, _, embedding = embed(WithDecoder)
    torch.testing.assert_close(embedding, model.encoder(x).relu().mean(1))
    model, x, _, embedding = embed(Named)
    torch.testing.assert_close(embedding, model.encoder(x).mean(1))
    Named.embedding_layer = "encodr"
    with pytest.raises(ModelError, match="Did you mean 'encoder'"):
        embed(Named)


def test_a_graph_layer_may_be_the_last():
    class Stock(nn.Module):
        def __init__(self, in_features, num_classes):
            super().__init__()
            self.first, self.last = nn.Linear(in_features, 7), dgl.nn.GraphConv(7, num_classes)

        def forward(self, graph, x):
            return self.last(graph, self.first(x))

    model, x, _, embedding = embed(Stock)
    torch.testing.assert_close(embedding, model.first(x).mean(1))


def test_a_model_without_layers_is_told_what_to_add():
    class Bare(nn.Module):
        def __init__(self, in_features, num_classes):
            super().__init__()
            self.scale = nn.Parameter(torch.ones(1, num_classes))

        def forward(self, x):
            return x[..., :3] * self.scale

    with pytest.raises(ModelError, match=r"Bare has no embedding.*embedding_layer"):
        embed(Bare)
