"""Failures that a user can do something about.

AuditError
├── InputError       a folder, file, setting or argument is wrong
├── UntrustedHost    a host that the user has not named
├── TargetError      the server cannot be reached, or is not the API
└── LoginError       signing in failed
"""


class AuditError(Exception):
    """Both doors show this as one message, without a traceback."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause
        self.remedy = remedy


class InputError(AuditError):
    pass


class UntrustedHost(AuditError):
    pass


class TargetError(AuditError):
    pass


class LoginError(AuditError):
    pass
