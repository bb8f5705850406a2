from parsers.core.loading.previews import PreviewThrottle


def test_previews_begin_soon_and_then_thin_out(monkeypatch):
    now = 0.0
    monkeypatch.setattr("parsers.core.loading.previews.time.monotonic", lambda: now)
    throttle = PreviewThrottle()
    shown = []
    for tick in range(60_000):  # ten minutes
        now = tick / 100
        if throttle.allows_one():
            shown.append(now)
    assert 0 < shown[0] <= 0.2
    assert shown[1] < 1
    # A preview costs in proportion to what was read before it, so together they must not dwarf the reading.
    assert sum(shown) < 3 * 600
