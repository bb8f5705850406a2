"""Writes docs/reference.md from the declarations: `python -m docs.generate`. A test holds the two together."""

from pathlib import Path

from parsers.core.model.registry import all_options, all_views, kind_of_view
from parsers.core.tables.table import declared_columns
from tui.explorer.screens.keys import described_keys
from tui.text.escaping import markdown

PAGE = Path(__file__).with_name("reference.md")


def reference():
    introduction = [
        "# Reference",
        "",
        "Written by `python -m docs.generate`. `?` and `gpulens views` show the same.",
        "",
    ]
    return "\n".join(introduction + _keys() + _options() + _views())


def _keys():
    rows = []
    for group, keys in described_keys().items():
        rows += [(group, f"`{key}`", action) for key, action in keys]
    return ["## Keys", *_table(["Group", "Key", "Action"], rows)]


def _options():
    rows = []
    for option in all_options().values():
        keys = f"`{option.dial.down}` `{option.dial.up}`" if option.dial else ""
        rows.append((f"`{option.flag} {option.metavar}`", option.default, keys, markdown(option.help)))
    return [
        "## Options",
        "",
        "Each is a flag of every command, a setting under `O`, and a keyword of `parsers.load`.",
        *_table(["Flag", "Default", "Keys", "Meaning"], rows),
    ]


def _views():
    introduction = (
        "Bold columns are the key on which two runs are joined. `*` stands for a family. "
        "*Pooled* says what a group of rows gets."
    )
    lines = ["## Views", "", introduction, ""]
    for name, view in all_views().items():
        description = markdown(view.help)
        if view.gate:
            description += f" `--fail-over` judges `{view.gate.column}`."
        rows = [_column_row(column) for column in declared_columns(kind_of_view(name), view)]
        lines += [f"### {name}", "", description, *_table(["Column", "Unit", "Worse", "Pooled", "Meaning"], rows)]
    return lines


def _column_row(column):
    name = f"**`{column.name}`**" if column.key else f"`{column.name}`"
    unit = column.type.unit or column.type.storage
    return name, unit, column.worse or "", column.pooling or "", markdown(column.help)


def _table(header, rows):
    rule = ["---"] * len(header)
    lines = [f"| {' | '.join(row)} |" for row in [header, rule, *rows]]
    return ["", *lines, ""]


if __name__ == "__main__":
    PAGE.write_text(reference())
