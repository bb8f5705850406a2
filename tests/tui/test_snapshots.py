"""After an intended change to a screen: `python -m screenshots.draw`, and read the diff."""

import pytest

from screenshots.draw import SCENES, SNAPSHOTS, scene


@pytest.mark.parametrize("name", SCENES)
async def test_the_screen_is_as_last_drawn(demo, name):
    text, _ = await scene(name, demo)
    assert text == (SNAPSHOTS / f"{name}.txt").read_text()
