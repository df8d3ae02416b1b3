"""The fused graph kernel."""
