"""Rows for a terminal and for a notebook. Names from devices and users stay text in both."""

from __future__ import annotations

from collections.abc import Sequence

Rows = Sequence[Sequence[str]]


def printable(text: str) -> str:
    return "".join(one if one.isprintable() else repr(one)[1:-1] for one in text)


def as_text(rows: Rows) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def as_html(rows: Rows) -> str:
    from html import escape

    def line(row: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(printable(cell))}</{tag}>" for cell in row) + "</tr>"

    return f"<table>{line(rows[0], 'th')}{''.join(line(row, 'td') for row in rows[1:])}</table>"


def amount(value: float, unit: str) -> str:
    scale, unit = {"B": (2**30, "GiB"), "Hz": (10**6, "MHz")}.get(unit, (1, unit))
    value /= scale
    return f"{value:.0f} {unit}".strip() if abs(value) >= 1000 else f"{value:.4g} {unit}".strip()
