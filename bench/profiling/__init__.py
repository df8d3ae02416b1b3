"""Speed measurements: of the kernel beside its peers, and of models."""
