"""The error for a study, a result folder or an option that cannot be used."""


class UsageError(ValueError):
    """The message names the cause and the cure; the command line shows it without a traceback."""
