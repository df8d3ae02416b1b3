"""The harness's errors. The command line shows each as one message, without a traceback."""


class UsageError(ValueError):
    """A study, a result folder or an option cannot be used. The message names the cause and the cure."""


class FailedError(RuntimeError):
    """The input was sound, and the work on it failed: a training diverged, or a result failed its check."""
