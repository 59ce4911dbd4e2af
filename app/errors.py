"""Errors, in families by what the caller can do about them. Each carries a stable, written-out code."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Fault:
    """One place where input is wrong. Rows count from 0; lines of a file from 1."""

    message: str
    column: str | None = None
    row: int | None = None
    line: int | None = None
    field: str | None = None


class FitserveError(Exception):
    """The message says what is wrong, where, and what to do."""

    def __init__(self, code: str, message: str, faults: Sequence[Fault] = ()) -> None:
        super().__init__(code, message, faults)  # All of them, so that the error can cross between processes.
        self.code = code
        self.message = message
        self.faults = faults

    @classmethod
    def at(
        cls,
        code: str,
        message: str,
        *,
        column: str | None = None,
        row: int | None = None,
        line: int | None = None,
        field: str | None = None,
    ) -> Self:
        """An error whose one fault is at this place."""
        return cls(code, message, [Fault(message, column, row, line, field)])

    def __str__(self) -> str:
        return self.message


class Malformed(FitserveError):
    """The request cannot be parsed."""


class Unauthenticated(FitserveError):
    """No valid key was shown."""


class Forbidden(FitserveError):
    """The key does not allow this."""


class NotFound(FitserveError):
    """Nothing has this name."""


class Conflict(FitserveError):
    """What is stored stands in the way."""


class TooLarge(FitserveError):
    """The input has more bytes than a limit allows."""


class Invalid(FitserveError):
    """The input is understood, and wrong."""


class Busy(FitserveError):
    """The caller has asked for too much at once."""


class Unavailable(FitserveError):
    """The service cannot answer now; the same request may work later."""


class Damaged(FitserveError):
    """Something stored fails its checks, or comes from a newer release."""


class Failed(FitserveError):
    """Work that was accepted could not be finished."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a leading space; empty if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    closest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[closest[0]]!r}?" if closest else ""


def unknown_column(name: str, known: Iterable[str]) -> Invalid:
    message = f"The dataset has no column {name!r}.{suggestion(name, known)}"
    return Invalid.at("unknown_column", message, column=name)
