"""The model under the gate. Put your own here."""

from torch import nn

from faultgraph.models.ops import knn_legendre


class Net(nn.Module):
    def __init__(self, in_features, num_classes, hidden: int = 32):
        super().__init__()
        self.filter = nn.Sequential(nn.Linear(3 * in_features, hidden), nn.LayerNorm(hidden), nn.ReLU())
        self.classifier = nn.Linear(hidden, num_classes)

    def forward(self, x):
        basis, _ = knn_legendre(x, k=5, order=2)
        return self.classifier(self.filter(basis.flatten(2)).mean(1))
