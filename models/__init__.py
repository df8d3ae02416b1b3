"""Window features, the graph kernel, layers and networks."""
