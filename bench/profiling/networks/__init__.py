"""`faultgraph profile models`: where a training step and an inference call spend their time."""
