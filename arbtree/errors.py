"""Failures that the user can mend. They are printed as one message, with no traceback."""


class UserError(Exception):
    """Its text names the file, the place and the remedy."""


class DamagedError(UserError):
    """Stored bytes that arbtree cannot have written."""


def require(condition: object, fault: str) -> None:
    """Refuse a stored value that breaks a rule on which the code relies."""
    if not condition:
        raise DamagedError(fault)
