"""Exceptions with the names, bases and attributes of AMD's."""

from __future__ import annotations

from . import amdsmi_wrapper as status

__all__ = [
    "AmdSmiBdfFormatException",
    "AmdSmiException",
    "AmdSmiKeyException",
    "AmdSmiLibraryException",
    "AmdSmiParameterException",
    "AmdSmiRetryException",
    "AmdSmiTimeoutException",
]
_NAMES = {number: name for name, number in vars(status).items() if name.startswith("AMDSMI_")}


class AmdSmiException(Exception):
    err_code: int | None = None


class AmdSmiLibraryException(AmdSmiException):
    err_code: int

    def __init__(self, err_code: int, cause: str = "") -> None:
        super().__init__(err_code, cause)
        self.err_code = abs(err_code)
        self.err_info = " - ".join(
            filter(None, [_NAMES.get(self.err_code, "AMDSMI_STATUS_UNKNOWN_ERROR"), cause])
        )

    def get_error_code(self) -> int:
        return self.err_code

    def get_error_info(self, detailed: bool = True) -> str:
        return self.err_info if detailed else self.err_info.partition(" - ")[0]

    def __str__(self) -> str:
        return f"Error code:\n\t{self.err_code} | {self.err_info}"


class AmdSmiRetryException(AmdSmiLibraryException):
    def __init__(self, *ignored: object) -> None:
        super().__init__(status.AMDSMI_STATUS_RETRY)


class AmdSmiTimeoutException(AmdSmiLibraryException):
    def __init__(self, *ignored: object) -> None:
        super().__init__(status.AMDSMI_STATUS_TIMEOUT)


class AmdSmiParameterException(AmdSmiException):
    def __init__(self, receivedValue: object, expectedType: object, msg: str | None = None) -> None:
        super().__init__(receivedValue, expectedType, msg)
        self.actualType, self.expectedType = type(receivedValue), expectedType
        self.err_msg = (
            msg
            or f"Invalid parameter: {receivedValue!r} is no {getattr(expectedType, '__name__', expectedType)}"
        )

    def __str__(self) -> str:
        return self.err_msg


class AmdSmiKeyException(AmdSmiException):
    pass


class AmdSmiBdfFormatException(AmdSmiException):
    pass
