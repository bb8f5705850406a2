"""Pictures, for the reports whose scripts drew them. They need the `png` extra."""

import io
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NEEDS_EXTRA = "PNG files need matplotlib: install gpulens with its png extra, as in pip install '.[png]'"


def can_draw() -> bool:
    return find_spec("matplotlib") is not None


def new_figure(width: float, height: float) -> "Figure":
    """An empty figure of this size in inches. It is made without pyplot, which would look for a display."""
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=100, layout="constrained")


def png_bytes(figure: "Figure") -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
