"""The three looks. Everything is drawn in named colours (see tui/text/styles.py), and a theme gives them shades."""

from dataclasses import dataclass

from rich.style import Style
from rich.terminal_theme import TerminalTheme
from textual.theme import BUILTIN_THEMES, Theme


@dataclass(frozen=True)
class Look:
    theme: Theme
    shades: TerminalTheme | None  # None leaves them to the terminal
    bar: Style  # behind the tabs and the status line
    current_tab: Style
    heading: Style
    cursor_row: Style
    cursor_cell: Style

    @property
    def cursor_hides_colours(self) -> bool:
        return bool(self.cursor_row.reverse)


def _designed(name: str, text: str, surfaces: tuple[str, str, str, str], colours: dict[str, str]) -> Look:
    """`surfaces` go from the background to the cursor's cell. They are nearly grey, to suit 256 colours."""
    background, bar, cursor_row, cursor_cell = surfaces
    accent = colours["cyan"]
    theme = Theme(
        f"gpulens-{name}",
        primary=accent,
        accent=accent,
        foreground=text,
        background=background,
        surface=bar,
        panel=cursor_row,
        dark=name == "dark",
    )
    in_order = [colours[colour] for colour in ("grey", "red", "green", "yellow", "blue", "magenta", "cyan")]
    normal = [_rgb(colour) for colour in (*in_order, text)]
    return Look(
        theme,
        TerminalTheme(_rgb(background), _rgb(text), normal),
        bar=Style(bgcolor=bar),
        current_tab=Style(color=background, bgcolor=accent, bold=True),
        heading=Style(bgcolor=bar, bold=True),
        cursor_row=Style(bgcolor=cursor_row),
        cursor_cell=Style(bgcolor=cursor_cell, bold=True),
    )


def _rgb(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return red, green, blue


LOOKS = {
    "dark": _designed(
        "dark",
        text="#dcdfe4",
        surfaces=("#17181c", "#24262b", "#34373e", "#4a4e58"),
        colours={
            "grey": "#8b919d",
            "red": "#ff6b74",
            "green": "#8fd487",
            "yellow": "#f0c060",
            "blue": "#8c9eff",
            "magenta": "#e98ce0",
            "cyan": "#4fc4dc",
        },
    ),
    "light": _designed(
        "light",
        text="#22252b",
        surfaces=("#fbfbfb", "#ebecec", "#dadbdd", "#c0c2c6"),
        colours={
            "grey": "#747a85",
            "red": "#c81e32",
            "green": "#2a7d32",
            "yellow": "#a06500",
            "blue": "#4553d6",
            "magenta": "#b02aa6",
            "cyan": "#087e99",
        },
    ),
    "ansi": Look(
        BUILTIN_THEMES["ansi-dark"],
        shades=None,
        bar=Style(),
        current_tab=Style(reverse=True, bold=True),
        heading=Style(bold=True),
        cursor_row=Style(reverse=True),
        cursor_cell=Style(reverse=True, bold=True, underline=True),
    ),
}
