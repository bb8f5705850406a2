"""Draws the screenshots from the running app, on the demo: `python -m screenshots.draw`.

It also writes each screen as text, which tests/tui/test_snapshots.py holds the app to.
"""

import asyncio
import contextlib
import io
import re
import tempfile
from pathlib import Path

from rich.console import Console

from tests.tui.driver import exploring
from tui.demo import OPTIONS, write_demo
from tui.explorer.themes import LOOKS

FOLDER = Path(__file__).parent
SNAPSHOTS = FOLDER.parent / "tests/tui/snapshots"

SMALL = (80, 24)
WIDE = (150, 30)
# For each screenshot, the size of the terminal and the keys to press.
SCENES = {
    "overview": ((132, 43), ""),
    "scales": (SMALL, "2"),
    "tensors": ((110, 24), ["3", "!", "enter"]),
    "training": ((124, 36), "4d"),
    "kernels": ((124, 32), "5!"),
    "gaps": ((124, 30), "5vvvv"),
    "groups": ((110, 30), "5VllF"),
    "timeline": ((124, 20), ["5", *"vvvv", "t"]),
    "throughput": (WIDE, "6"),
    "hangs": ((110, 24), "7"),
    "gpus": ((110, 28), ["8", "!"]),
    "compare": ((110, 28), "6VVVb"),
}


async def scene(name, demo):
    """The screen as text and as SVG."""
    size, keys = SCENES[name]
    # From the demo's parent, so that no screen shows a path of the machine that drew it.
    with contextlib.chdir(demo.parent):
        async with exploring(demo.name, size=size, options=OPTIONS, label="generated") as user:
            await user.press(*keys)
            return user.screen + "\n", _svg(user.app)


def _svg(app):
    console = Console(
        color_system="truecolor",
        width=app.size.width,
        height=app.size.height,
        file=io.StringIO(),
        force_terminal=True,
        record=True,
    )
    console.print(app.screen._compositor.render_update(full=True, screen_stack=app._background_screens, simplify=True))
    svg = console.export_svg(
        title="gpulens demo", theme=LOOKS["dark"].shades, font_aspect_ratio=0.602, unique_id="screen"
    )
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    # Without the web font, so that opening a screenshot fetches nothing.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    return svg.replace("Fira Code", "DejaVu Sans Mono, Menlo")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        demo = Path(scratch, "demo")
        write_demo(demo)
        for name in SCENES:
            text, svg = asyncio.run(scene(name, demo))
            (SNAPSHOTS / f"{name}.txt").write_text(text)
            (FOLDER / f"{name}.svg").write_text(svg)


if __name__ == "__main__":
    main()
