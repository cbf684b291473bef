"""What unplant raises."""

from collections.abc import Sequence
from typing import Any

from .reports import Failure, Outcome


class Error(Exception):
    """The base of unplant's exceptions."""


class PolicyError(Error, ValueError):
    """An option, or a file that it names, is invalid."""


class ScanError(Error):
    """A history was not sanitized. Do not send it to a model."""

    failures: Sequence[Failure] = ()
    """Each record that failed, as the command line reports it. Empty when a value could not be written as JSON."""
    rest: Outcome[Any] | None = None
    """For a `str` or `bytes` of several records, the outcome of those that did not fail, if there are any."""


class UnreadableError(ScanError, ValueError):
    """The history is not JSON that can be read without ambiguity, or holds a value that cannot be scanned."""


class WithheldError(ScanError):
    """The history was read, but no safe result was reached."""
