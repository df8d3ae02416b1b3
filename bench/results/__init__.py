"""Stored runs, and the measures that come from their predictions."""
