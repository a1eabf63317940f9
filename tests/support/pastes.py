"""What happens to terminal output on its way into a report."""

import html
import quopri
import textwrap


def _each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def _wrapped(line):
    return "\n".join(textwrap.wrap(line.expandtabs(), 72, break_on_hyphens=False, break_long_words=False))


SHAPES = {
    "as it is": lambda text: text,
    "quoted": _each_line(lambda line: "> " + line),
    "quoted thrice": _each_line(lambda line: " > >> " + line),
    "fenced": lambda text: f"```console\n{text}\n```\n",
    "inline code": _each_line(lambda line: f"`{line}`"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda text: text.encode("utf-16-be"),
    "indented": _each_line(lambda line: "    " + line.expandtabs(4)),
    "not indented": _each_line(str.strip),
    "spaces collapsed": _each_line(lambda line: " ".join(line.split())),
    "no-break spaces": lambda text: text.expandtabs().replace(" ", "\u00a0"),
    "double-spaced": lambda text: text.replace("\n", "\n\n"),
    "coloured": _each_line(lambda line: f"\x1b[32m{line[:9]}\x1b[0m\x1b[K{line[9:]}"),
    "html": lambda text: f"<details><pre>{html.escape(text)}</pre></details>",
    "quoted-printable": lambda text: quopri.encodestring(f"a=b {'long ' * 20}\n\n{text}".encode()),
    "wrapped": _each_line(_wrapped),
    "amid prose": lambda text: (
        f"Hi all,\n\nGPU: it fails since 10:30. See this:\n\n{text}\n\nAny ideas?\n-- \nSam\n"
    ),
}
