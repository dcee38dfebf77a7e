"""Write tables as plain text, Markdown, LaTeX or HTML, so that every cell stays text."""

import html
import re
from collections.abc import Callable
from typing import NamedTuple


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1


_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # `\\` would take them as its own
    | {"-": "{-}", "`": r"\textasciigrave{}", "'": r"\textquotesingle{}"}  # no ligatures
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
# Punctuation that can start markup, an emoji code or an automatic link.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|$&~^#!{}:@]|(?<=www)\.")


def printable(text: str) -> str:
    """Show line breaks and control characters as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _latex(text: str) -> str:
    is_numbers = re.fullmatch(r"(-?\d+\.\d+|[(), ])+", text)
    return text.replace("-", "$-$") if is_numbers else text.translate(_LATEX)


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


# For each form: tabulate's name for it, the escape, and the frames of a note and of all notes.
_FORMS: dict[str, tuple[str, Callable[[str], str], str, str]] = {
    "text": ("simple", str, "{}", "{}"),
    "markdown": ("pipe", _markdown, "- {}", "{}"),
    "latex": ("latex_raw", _latex, "{}\\par", "{}"),
    "html": ("unsafehtml", html.escape, "<li>{}</li>", "<ul>{}</ul>"),
}


def render(form: str, tables: list[Table], notes: list[str]) -> str:
    from tabulate import tabulate

    style, escape, note_frame, notes_frame = _FORMS[form]

    def cells(row: list[str]) -> list[str]:
        return [escape(printable(cell)) for cell in row]

    parts = [
        tabulate(
            [cells(row) for row in rows],
            cells(header),
            style,
            disable_numparse=True,
            colalign=["left" if i < text else "right" for i in range(len(header))]
            if rows
            else None,
        )
        for header, rows, text in tables
    ]
    parts.append(notes_frame.format("\n".join(map(note_frame.format, cells(notes)))))
    text = "\n\n".join(parts)
    # Notebooks typeset anything between dollar signs, except inside these classes.
    return f'<div class="tex2jax_ignore mathjax_ignore">{text}</div>' if form == "html" else text
