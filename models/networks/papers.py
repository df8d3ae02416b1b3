"""The two papers that the models come from, and how each trained every network that it compares."""

from faultgraph.models.recipe import Recipe

SA_LGCN = (
    "Ma, Huang, Liu, Luo and Jing, A Self-Attention Legendre Graph Convolution Network for Rotating "
    "Machinery Fault Diagnosis, Sensors 2024, 24(17), 5475, doi:10.3390/s24175475"
)
SA_LGCN_RECIPE = Recipe(epochs=200, lr=0.01, schedule="linear", class_weighted=True)

GIN_ST = (
    "A Graph Isomorphic Network with Attention Mechanism for Intelligent Fault Diagnosis of Axial Piston "
    "Pump, Applied Sciences 2025, 15(12), 6586, doi:10.3390/app15126586"
)
GIN_ST_RECIPE = Recipe(epochs=100, lr=1e-3, schedule="steps")
