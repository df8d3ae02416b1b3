"""The `faultgraph` command. Each module here defines commands, and imports heavy libraries only inside them."""
