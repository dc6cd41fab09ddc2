"""The one kind of error that is shown without a traceback."""


class UserError(Exception):
    """Something that the user can mend. The message says what is wrong and how."""
