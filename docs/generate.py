"""Writes docs/reference.md from the declarations: `python -m docs.generate`. A test holds the two together."""

from pathlib import Path

from parsers.core.model.registry import all_options, all_views
from parsers.core.tables.table import declared_columns
from tui.explorer.screens.keys import GROUPS
from tui.explorer.screens.pages import keys_of
from tui.text.escaping import markdown

PAGE = Path(__file__).with_name("reference.md")


def table(header, rows):
    return ["", *(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), ""]


def reference():
    lines = ["# Reference", "", "Written by `python -m docs.generate`. `?` and `gpulens views` show the same.", ""]
    keys = [(group, f"`{key}`", does) for group, bindings in GROUPS.items() for key, does in keys_of(bindings)]
    lines += ["## Keys", *table(["Group", "Key", "Action"], keys)]
    options = [
        (f"`{o.flag} {o.metavar}`", o.default, f"`{o.dial.down}` `{o.dial.up}`" if o.dial else "", markdown(o.help))
        for o in all_options().values()
    ]
    lines += [
        "## Options",
        "",
        "Each is a flag of every command, a setting under `O`, and a keyword of `parsers.load`.",
    ]
    lines += table(["Flag", "Default", "Keys", "Meaning"], options)
    lines += ["## Views", "", "Bold columns are the key on which two runs are joined. `*` stands for a family.", ""]
    for name, view in all_views().items():
        gate = f" `--fail-over` judges `{view.gate.column}`." if view.gate else ""
        columns = [
            (
                f"**`{c.name}`**" if c.key else f"`{c.name}`",
                c.type.unit or c.type.storage,
                c.worse or "",
                markdown(c.help),
            )
            for c in declared_columns(name.partition(".")[0], view)
        ]
        lines += [
            f"### {name}",
            "",
            markdown(view.help) + gate,
            *table(["Column", "Unit", "Worse", "Meaning"], columns),
        ]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(reference())
