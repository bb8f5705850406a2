"""Reading each tool's output, and what is found in it."""

import re

import pytest

import parsers
from tests.parsers.hangs.writers import findings, table

HEADER = (
    "timestamp, index, utilization.gpu [%], temperature.gpu, clocks.current.sm [MHz], clocks_event_reasons.active\n"
)
XID = "NVRM: Xid (PCI:0000:9b:00): {}, pid=7, name=python, Ch 8\n"


def polls(odd="100 %, 66, 1980 MHz, 0x0", since=5, until=20, gpus=4):
    """GPU 1 has the odd cells from one poll until another."""
    rows = []
    for poll in range(20):
        for gpu in range(gpus):
            cells = odd if gpu == 1 and since <= poll < until else "100 %, 66, 1980 MHz, 0x0"
            rows.append(f"2026/03/04 10:11:{poll:02}.10{gpu}, {gpu}, {cells}\n")
    return "".join(rows)


@pytest.mark.parametrize(
    ("cells", "until", "throttle", "warns"),
    [
        ("100 %, 88, 1110 MHz, 0x20", 20, "heat", True),
        ("100 %, 88, 1110 MHz, 0x20", 6, None, False),
        ("100 %, 70, 1965 MHz, 0x20", 20, None, False),
        ("100 %, 50, 400 MHz, 0x88", 6, "power brake", True),
        ("100 %, 70, 1400 MHz, 0x4", 20, "power cap", False),
        ("0 %, 30, 345 MHz, 0x1", 20, None, False),
        ("100 %, 88, 1110 MHz, [N/A]", 20, "likely heat", True),
    ],
)
def test_only_throttling_that_costs_clock_speed_is_a_warning(write, cells, until, throttle, warns):
    log = write(HEADER + polls(cells, until=until), "smi.csv")
    assert table(log, "gpus.devices")["throttle"].dropna().to_dict() == ({1: throttle} if throttle else {})
    assert findings(log).query("severity == 'warning'")["subject"].tolist() == ["1"] * warns


def test_missing_values_are_empty_and_failures_are_findings(write):
    log = write(HEADER + polls("[N/A], [GPU requires reset], [Not Supported], [N/A]"), "smi.csv")
    assert table(log, "gpus.samples")[["util_frac", "temp_c", "sm_mhz"]].isna().sum().tolist() == [15] * 3
    assert findings(log)["title"].tolist() == ['GPU 1 answers "GPU requires reset"']


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(", ", ";"),
        lambda text: text.replace(" MHz", ""),
        str.rstrip,
        lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    ],
)
def test_other_spellings_give_the_same_rows(write, change):
    plain, changed = (table(write(text), "gpus.samples") for text in (HEADER + polls(), change(HEADER + polls())))
    assert changed.equals(plain)


def test_polls_within_a_jobs_output_leave_its_curve_alone(write):
    steps = "".join(f"step {step} loss {1 / step:.3f}\n" for step in range(1, 9))
    workspace = parsers.load(write(HEADER + polls() + steps + polls(), "job.log"))
    assert (len(workspace.table("gpus.samples")), len(workspace.table("training.points"))) == (160, 8)


def test_a_table_of_training_metrics_is_no_gpu_log(write):
    rows = "".join(f"2026-03-04 10:00:0{step},{step},{1 / step},90,60\n" for step in range(1, 9))
    assert parsers.load(write("time,step,loss,gpu_util,gpu_temp\n" + rows, "m.csv")).kinds == ["training"]


def test_a_damaged_row_is_reported(write):
    log = write(HEADER + polls() + "2026/03/04 10:12:00.100, 0, 10\n" + polls(), "smi.csv")
    assert table(log, "overview.problems")["line"].tolist() == [82]


def test_a_last_row_that_may_have_lost_digits_is_reported(write):
    log = write("index, temperature.gpu\n0, 66\n0, 67\n0, 6", "smi.csv")
    assert table(log, "gpus.samples")["temp_c"].tolist() == [66, 67]
    assert table(log, "overview.problems")["line"].tolist() == [4]


def test_without_a_header_it_asks(gpulens, write):
    ran = gpulens("export", "gpus.samples", write(polls(), "smi.csv"))
    assert ran.code == 2
    assert "without its header" in " ".join(ran.err.split())


def test_rows_without_an_index_are_told_apart_by_their_order(write):
    rows = "".join(f"2026/03/04 10:11:0{poll}.10{gpu}, {40 + gpu}\n" for poll in range(9) for gpu in range(3))
    assert table(write("timestamp, temperature.gpu\n" + rows), "gpus.devices")["max_temp_c"].tolist() == [40, 41, 42]


def test_both_dmons(write):
    smi = "# gpu  pwr gtemp  sm  pclk\n# Idx    W     C   %   MHz\n    0  631     -  99  1980\n" * 2
    dcgm = "#Entity   GPUTL   POWER   XIDER\nID                W\n"
    dcgm += "GPU 3     99      631.0   79\nGPU 3     99      631.0   N/A\n"
    for text in (smi, dcgm):
        assert table(write(text), "gpus.samples")[["util_frac", "power_w"]].to_numpy().tolist() == [[0.99, 631]] * 2
    assert table(write(dcgm), "gpus.events")["code"].tolist() == [79]


def test_tables_that_two_tasks_print_at_once(write):
    def lines(bus, heat):
        return [
            "| NVIDIA-SMI 550.127.05             Driver Version: 550.127.05     CUDA Version: 12.6     |",
            f"|   0  NVIDIA H100 80GB HBM3          On  |   00000000:{bus}:00.0 Off |                    0 |",
            f"| N/A   {heat}C    P0            117W /  700W |    7746MiB /  81559MiB |      0%      Default |",
        ]

    mixed = "".join(f"0: {one}\n1: {other}\n" for one, other in zip(lines("19", 32), lines("9B", 41), strict=True))
    devices = table(write(mixed), "gpus.devices")
    assert devices[["bus_id", "max_temp_c"]].to_numpy().tolist() == [["0000:19:00.0", 32], ["0000:9b:00.0", 41]]


def test_a_query_is_read_by_path(write):
    report = """==============NVSMI LOG==============
GPU 00000000:9B:00.0
    PCI
        GPU Link Info
            PCIe Generation
                Max                       : 5
                Current                   : 1
            Link Width
                Max                       : 16x
                Current                   : {}x
    ECC Errors
        Volatile
            DRAM Uncorrectable            : 0
        Aggregate
            DRAM Uncorrectable            : 3
"""
    assert findings(write(report.format(16))).empty
    assert findings(write(report.format(4)))["title"].tolist() == [
        "GPU 9b:00 has a PCIe link of 4x where it could have 16x"
    ]


def test_dcgms_xid_is_a_code_and_may_be_old(write):
    (finding,) = findings(write('DCGM_FI_DEV_XID_ERRORS{gpu="2",Hostname="n1"} 79\n')).itertuples()
    assert (finding.severity, finding.title) == ("warning", "n1 GPU 2 fell off the bus (Xid 79)")


@pytest.mark.parametrize(
    ("lead", "host"),
    [
        ("[ 8114.220913] ", None),
        ("[Di Mär  4 16:24:18 2025] ", None),
        ("kern  :warn  : 2024-11-15T12:02:03,470068+00:00 ", None),
        ("Mar  4 10:12:06 node02 kernel: ", "node02"),
        ("2026-03-04T10:12:06+0100 node02.dc kernel: [ 1.000000] ", "node02.dc"),
    ],
)
def test_one_fault_of_many_lines_leads_with_its_cause(write, lead, host):
    log = write("".join(lead + XID.format(code) for code in (94, 48, 63, 94, 45)))
    assert findings(log)["title"].tolist() == [
        f"{host or ''} GPU 9b:00 had an uncorrectable memory error (Xid 48)".strip()
    ]
    assert table(log, "gpus.events")["count"].tolist() == [2, 1, 1, 1]


def test_the_domain_tells_gpus_apart(write):
    assert len(findings(write(XID.format(79) + XID.format(79).replace("0000:", "0008:")))) == 2


def test_a_kernel_log_without_events_is_read_and_quiet(gpulens, write):
    ran = gpulens("check", "--strict", write("[    0.000000] Linux version 6.8\n[    1.000000] usb 1-1: new device\n"))
    assert (ran.code, ran.out) == (0, "No findings.\n")


def test_an_old_kernel_writes_two_lines_for_one_kill(write):
    lines = "Memory cgroup out of memory: Kill process 65 (python) score 6\n"
    lines += "Killed process 65 (python) total-vm:9kB, anon-rss:8kB,\n"
    (finding,) = findings(write(lines), "host_oom").itertuples()
    assert finding.subject == "python"
    assert "cgroup" in finding.message


def test_a_hot_gpu_at_its_power_cap_is_not_called_throttled(write):
    header = "index, utilization.gpu [%], temperature.gpu, clocks.sm [MHz], power.draw [W]\n"
    rows = "0, 100 %, 81, 1500 MHz, 699 W\n1, 100 %, 70, 1980 MHz, 500 W\n" * 9
    assert findings(write(header + rows)).empty


def test_a_gpu_has_one_row_and_its_worst_fault_whichever_tools_name_it(write):
    polled = "index, pci.bus_id, temperature.gpu\n0, 00000000:9B:00.0, 40\n# gpu  pwr gtemp\n    0  631    44\n"
    logged = "Mar  4 08:00:00 n1 kernel: " + XID.format(48) + "Mar  4 12:00:00 n1 kernel: " + XID.format(13)
    devices = table(write(polled + logged), "gpus.devices")
    assert devices[["samples", "note"]].to_numpy().tolist() == [[2, "had an uncorrectable memory error"]]
