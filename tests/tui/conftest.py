import pytest


@pytest.fixture(autouse=True)
def _read_the_demo_once(request, private_cache, tmp_path_factory, monkeypatch):
    """These tests are about the screen and the commands, so those on the demo share a cache."""
    if "demo" in request.fixturenames:
        monkeypatch.setenv("GPULENS_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "demo-cache"))
