"""Errors that a user can act on. The command line prints each as one line."""


class HearbuildError(Exception):
    """The work could not be done."""

    exit_status = 1


class InputError(HearbuildError):
    """A file, flag or setting is wrong. The message names it and says how to mend it."""

    exit_status = 2


class NewerFormatError(InputError):
    """A newer hearbuild wrote the file. Unlike a damaged one, it must not be replaced."""


class UnreadableError(InputError):
    """A file of a release or a plan does not hold what it should."""


class BuildError(HearbuildError):
    """The input was sound, but the build gave no usable release."""


def abridged(text: str, most: int) -> str:
    """Cuts the middle out of a text over `most` characters, so that it buries no advice."""
    half = most // 2
    return text if len(text) <= most else f"{text[:half]}...{text[-half:]}"
