"""The error for data that cannot be used."""


class DataError(ValueError):
    """The message names the file or setting at fault, and the cure."""
