from itertools import combinations

import pytest
import torch
from torch import manual_seed, nn

from faultgraph.models import build_network, create_features, find_model
from faultgraph.models.adapter.seeding import same_weights

FEATURES = create_features("fft", window=32)


class Net(nn.Module):
    def __init__(self, in_features, num_classes, place="first"):
        super().__init__()
        if place == "first":
            manual_seed(12345)
        self.place = place
        self.linear = (
            nn.LazyLinear(num_classes) if place == "forward" else nn.Linear(in_features, num_classes)
        )
        if place == "reset":
            torch.random.manual_seed(0)
            self.linear.reset_parameters()
        if place == "own":
            generator = torch.Generator().manual_seed(7)
            for weight in self.linear.parameters():
                nn.init.uniform_(weight, -0.25, 0.25, generator=generator)
        if place == "forked":
            with torch.random.fork_rng():
                torch.manual_seed(1)
                self.linear.reset_parameters()
        self.projection = torch.randn(in_features, in_features, generator=torch.Generator().manual_seed(5))
        if place == "last":
            torch.manual_seed(42)

    def forward(self, x):
        if self.place == "forward":
            torch.manual_seed(3)
        return self.linear(x @ self.projection).mean(1)


def build(seed, **settings):
    torch.manual_seed(seed)
    return build_network(find_model(Net), FEATURES, 3, settings), torch.rand(4)


@pytest.mark.parametrize("place", ["first", "reset", "own", "forked", "forward", "last"])
def test_a_model_that_seeds_itself_still_follows_the_callers_seed(place):
    built = [build(seed, place=place) for seed in range(4)]
    for (first, later), (second, other_later) in combinations(built, 2):
        assert not same_weights(first, second) and not torch.equal(later, other_later)
    network, later = build(2, place=place)
    assert same_weights(network, built[2][0]) and torch.equal(later, built[2][1])
    assert network.model.linear.weight.abs().max() <= 0.25  # its own way to draw them


def test_what_the_author_fixed_and_is_not_saved_stays_fixed():
    assert torch.equal(build(1)[0].model.projection, Net(16, 3).projection)
