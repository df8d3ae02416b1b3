"""The code behind a result: what a model or method can run and read, and how a worker finds it."""
