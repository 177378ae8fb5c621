"""Exceptions. Their messages are those of the command line, with keywords in place of flags."""


class Error(Exception):
    """Anything that Congruo refuses."""


class TheoryError(Error, ValueError):
    """The theory is malformed."""


class DataError(Error, ValueError):
    """The beliefs are malformed, or do not fit the theory."""


class UsageError(Error, ValueError):
    """The options make no sense."""


class LimitError(Error, RuntimeError):
    """The work would pass a stated limit."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class CongruoWarning(UserWarning):
    """A reason not to take a result at face value."""
