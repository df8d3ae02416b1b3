"""One way to call every model, built in or a user's, so that the harness never asks which one it has."""
