"""From raw samples to node features, and random variants of those samples."""
