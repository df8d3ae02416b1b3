"""The error for a model that cannot be found, built or called."""


class ModelError(ValueError):
    """The message names the model or setting at fault, and the cure."""
