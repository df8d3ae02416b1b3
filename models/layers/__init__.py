"""Convolutions, pooling, attention and the other parts that networks share."""
