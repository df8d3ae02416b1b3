"""The two papers that the models come from, and how each trained every network that it compares."""

from faultgraph.models.recipe import Recipe

SA_LGCN = "A Self-Attention Legendre Graph Convolution Network for Rotating Machinery Fault Diagnosis"
SA_LGCN_RECIPE = Recipe(epochs=200, lr=0.01, schedule="linear", class_weighted=True)

GIN_ST = (
    "A Graph Isomorphic Network with Attention Mechanism for Intelligent Fault Diagnosis of Axial Piston Pump"
)
GIN_ST_RECIPE = Recipe(epochs=100, lr=1e-3, schedule="steps")
