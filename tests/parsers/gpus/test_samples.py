"""Real output of nvidia-smi, DCGM and kernels."""

import pytest

from tests.parsers.hangs.writers import findings, table


@pytest.mark.parametrize(
    ("path", "counts", "severities"),
    [
        ("kernel/xid48.log", {48: 1, 63: 1, 94: 9}, ["error"]),
        ("kernel/xid13.log", {13: 629, 43: 7}, ["info"]),
        ("kernel/xid119.log", {119: 5}, ["error"]),
        ("kernel/fabricmanager.log", {12028: 1}, ["info"]),
    ],
)
def test_xids(samples, path, counts, severities):
    assert table(samples / "gpus" / path, "gpus.events").set_index("code")["count"].to_dict() == counts
    assert findings(samples / "gpus" / path)["severity"].tolist() == severities


@pytest.mark.parametrize(
    ("name", "kill"), [("cgroup", ["php-fpm", 3902942, 12625252]), ("old", ["mysqld", 6576, 20629004])]
)
def test_oom_kills(samples, name, kill):
    events = table(samples / f"gpus/kernel/oom_{name}.log", "gpus.events")
    assert events[["process", "pid", "memory_kb"]].to_numpy().tolist() == [kill]


@pytest.mark.parametrize(
    ("path", "gpus", "rows", "peaks", "alarms"),
    [
        ("query/power_brake.txt", 8, 8, {"sm_mhz": 86}, ["host"]),
        ("query/rtx4090.txt", 8, 8, {}, []),
        ("query/h100_load.txt", 1, 1, {"temp_c": 59, "sm_mhz": 1980}, []),
        ("table/one_hot.log", 8, 8, {"temp_c": 67}, []),
        ("table/healthy.log", 8, 8, {"temp_c": 40}, []),
        ("table/fan_err.txt", 1, 1, {"temp_c": 38}, ["0000:01:00.0"]),
        ("csv/own_header.csv", 8, 5112, {}, []),
        ("csv/v100.csv", 1, 107, {"util_frac": 0.19, "memory_mib": 1094, "temp_c": 29}, []),
        ("csv/h100_all_fields.csv", 1, 1, {"power_w": 631.95}, []),
        ("dmon/h100.txt", 1, 5, {"power_w": 636}, []),
        ("dcgm/t4.prom", 1, 1, {"temp_c": 25}, []),
        ("written/thermal.csv", 4, 240, {"temp_c": 88}, ["0000:9b:00.0"]),
        ("written/thermal_nounits.csv", 4, 240, {"temp_c": 88}, ["0000:9b:00.0"]),
        ("written/thermal_dmon.txt", 4, 240, {"temp_c": 88}, ["2"]),
        ("written/hang_dcgmi.txt", 4, 160, {}, []),
        ("written/remap_failure.prom", 4, 4, {}, ["0000:bb:00.0"]),
        ("written/ecc_and_link_q.txt", 3, 3, {}, ["0000:3b:00.0", "0000:9b:00.0"]),
    ],
)
def test_polls(samples, path, gpus, rows, peaks, alarms):
    path = samples / "gpus" / path
    polls = table(path, "gpus.samples")
    assert (len(table(path, "gpus.devices")), len(polls)) == (gpus, rows)
    assert polls[list(peaks)].max().to_dict() == peaks
    assert findings(path).query("severity != 'info'")["subject"].tolist() == alarms
    assert set(table(path, "overview.files")["status"]) == {"ok"}


def test_what_sets_a_gpu_apart(samples):
    def devices(path):
        return table(samples / "gpus" / path, "gpus.devices").set_index("index")

    assert devices("csv/own_header.csv")["mean_temp_c"][1] == pytest.approx(62.3, abs=0.05)
    assert devices("query/rtx4090.txt")["throttle"].dropna().tolist() == ["power cap"] * 2
    assert devices("written/hang_dcgmi.txt")["note"].dropna().str[:17].to_dict() == {1: "idle from poll 11"}
