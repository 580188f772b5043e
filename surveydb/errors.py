"""The one kind of error that a user can mend."""


class UserError(Exception):
    """A mistake in input or set-up. The message is one line: the cause, then the next step."""


class FileError(UserError):
    """A survey file is locked, full or damaged, whatever the input. The message names the file."""
