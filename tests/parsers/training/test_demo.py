import parsers
from tui.demo import training


def test_the_planted_faults_are_found_and_nothing_else(demo):
    found = parsers.load(sorted(demo.glob("train_*.log"))).table("overview.findings")
    told = zip(found["run"].str.rpartition("/")[2], found["rule"], found["subject"], strict=True)
    assert set(told) == {
        ("train_restarted.log", "loss_spike", str(training.SPIKE_STEP)),
        ("train_restarted.log", "crash", "NCCL timeout"),
        ("train_restarted.log", "hang", "undecided"),
        ("train_restarted.log", "restart", str(training.RESUMED_FROM + 1)),
        ("train_nan.log", "loss_spike", str(training.NAN_STEP - 4)),
        ("train_nan.log", "non_finite", "loss"),
    }
