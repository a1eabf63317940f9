"""A reading with all that is known of it. It stands apart, as dataclasses are slow to import."""

from __future__ import annotations

from dataclasses import dataclass

from ._tables import amount


@dataclass(frozen=True)
class Reading:
    """A value with its unit and source, or None with the reason. It is true if there is a value, even 0."""

    value: float | None
    unit: str
    source: str | None = None
    why: str | None = None
    """A name such as "asleep" or "unsupported"."""
    message: str | None = None
    """The same in a sentence."""
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.value is not None

    def __str__(self) -> str:
        return str(self.why) if self.value is None else amount(self.value, self.unit)

    def __format__(self, layout: str) -> str:
        return format(str(self), layout)
