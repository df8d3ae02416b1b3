"""Building a graph from node features, and moving it between the packed form, DGL and PyG."""
