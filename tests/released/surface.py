"""What a program may rely on, as plain data. `python -m tests.released.surface` adds today's to `surface.json`."""

import inspect
import json
from pathlib import Path

import typer

import parsers
from parsers.core.model.registry import all_options, all_tabs, all_views
from parsers.core.tables.table import declared_columns
from tui.cli.main import app
from tui.export.formats import formats_for

FILE = Path(__file__).with_name("surface.json")


def released():
    return json.loads(FILE.read_text())


def current():
    """For each thing, such as a command or a view, the names that it offers."""
    return _commands() | _tabs() | _views() | _python_api()


def _commands():
    root = typer.main.get_command(app)
    commands = {"gpulens": root} | {f"gpulens {name}": command for name, command in root.commands.items()}
    return {name: _parameters_of(command) for name, command in commands.items()}


def _parameters_of(command):
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    names = [f"argument {place}" for place, _ in enumerate(arguments, 1)]
    for parameter in command.params:
        if parameter not in arguments:
            value = "" if parameter.is_flag else " VALUE"
            names += [flag + value for flag in (*parameter.opts, *parameter.secondary_opts)]
    return names


def _tabs():
    return {"tabs": [f"{tab.digit} {tab.kind}" for tab in all_tabs()]}


def _views():
    surface = {}
    for name, view in all_views().items():
        columns = declared_columns(name.partition(".")[0], view)
        surface[f"columns of {name}"] = [f"{column.name}: {column.type.storage}" for column in columns]
        surface[f"formats of {name}"] = [format.name for format in formats_for(view.exports)]
    return surface


def _python_api():
    functions = {"load": parsers.load, "Workspace.table": parsers.Workspace.table}
    surface = {f"parsers.{name}": list(inspect.signature(function).parameters) for name, function in functions.items()}
    surface["options of parsers.load"] = list(all_options())
    surface["parsers"] = [name for name in parsers.__all__ if hasattr(parsers, name)]
    surface["parsers.Workspace"] = [name for name in ("table", "views") if hasattr(parsers.Workspace, name)]
    return surface


if __name__ == "__main__":
    surface = released() if FILE.exists() else {}
    for thing, names in current().items():
        surface[thing] = list(dict.fromkeys([*surface.get(thing, []), *names]))
    lines = [f"  {json.dumps(thing)}: {json.dumps(names)}" for thing, names in surface.items()]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
