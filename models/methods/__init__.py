"""Methods: how a network is trained. Each is one file, and works with any network."""
