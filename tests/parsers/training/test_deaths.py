"""Which fault ended a job. Each log is written as the program in its name prints it."""

import pytest

from tests.parsers.training.writers import steady, text_of, torchtitan, trainer_stdout

CHAINED = ["", "During handling of the above exception, another exception occurred:", ""]
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
WATCHDOG = "[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7, OpType=ALLREDUCE)"
SRUN_EXIT = "srun: error: n1: task 0: Exited with exit code 1"


def traceback(exception, prefix="", function="<module>", path="train.py"):
    lines = ["Traceback (most recent call last):", f'  File "{path}", line 9, in {function}', "    main()", exception]
    return [prefix + line for line in lines]


def torchrun(code, rank=2, local_rank=2, host="gpu-7"):
    return [
        f"E0302 api.py:874] failed (exitcode: {code}) local_rank: {local_rank} (pid: 12) of binary: python",
        *traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ", path="/env/bin/torchrun"),
        "Root Cause (first observed failure):",
        "[0]:",
        f"  host      : {host}",
        f"  rank      : {rank} (local_rank: {local_rank})",
        f"  exitcode  : {code} (pid: 12)",
    ]


def slurm(reason):
    return f"[2026-03-02T10:00:00.001] error: *** JOB 7 ON n1 CANCELLED AT 2026-03-02T10:00:00{reason} ***"


def chatter(count):
    return [f"loading shard {number}" for number in range(count)]


@pytest.fixture
def run(read):
    return lambda *items, writer=torchtitan: read(text=text_of(writer, items))


def death(log):
    (finding,) = log.findings.query("rule == 'crash' and severity != 'info'").to_dict("records")
    return finding


@pytest.mark.parametrize(
    ("lines", "quoted"),
    [
        ([*traceback("KeyError: 'a'"), *CHAINED, *traceback("PermissionError: denied")], "PermissionError: denied"),
        ([*traceback(OOM), *CHAINED, *traceback("ValueError: in cleanup")], "CUDA out of memory"),
        ([*traceback("ImportError: helper"), *traceback("KeyError: 'x'", "[rank0]: "), SRUN_EXIT], "KeyError: 'x'"),
        ([*traceback(OOM), *chatter(20), *traceback("KeyError: 'second launch'")], "second launch"),
        ([*traceback(OOM), *torchrun(1), *traceback("KeyError: 'second launch'"), *torchrun(1)], "second launch"),
        ([*traceback("OSError: retry", function="upload"), *traceback("KeyError: 'x'"), *torchrun(1)], "KeyError"),
        (["a.py: error: unrecognized arguments: --stpes", *torchrun(2)], "unrecognized arguments: --stpes"),
        ([*traceback("ImportError: x", "[rank0]: "), "a", *traceback(OOM, "[rank0]: ")], "CUDA out of memory"),
        ([slurm(" DUE TO PREEMPTION"), "starting", *traceback(OOM)], "CUDA out of memory"),
        (["Exception ignored in: <stdout>", "BrokenPipeError: 32", *traceback("KeyError: 'x'")], "KeyError"),
        (["2026-03-02 09:00:00 ERROR Training failed: CUDA out of memory."], "Training failed"),
        (["Error in call to target 'm.Model':", "Set the environment variable HYDRA_FULL_ERROR=1 for a trace."], "m.M"),
        ([*traceback("KeyError: 'x'")[:3], "".join(f"{rank}: " for rank in range(99)), "KeyError: 'x'"], "KeyError"),
        (["/usr/bin/python: can't find '__main__' module in '/src'"], "__main__"),
        (["run.sh: line 3: ./train: Permission denied", SRUN_EXIT], "Permission denied"),
        (["run.sh: line 1: syntax error near unexpected token `newline'"], "syntax error"),
        ([*traceback("DistBackendError: NCCL error in: a.cpp, unhandled cuda error"), *torchrun(-11)], "unhandled"),
        (["ERROR: no data in /data", *torchrun(1)], "no data in /data"),
        (["python: can't open file 'trian.py': [Errno 2] No such file or directory"], "trian.py"),
        ([*traceback("KeyError: 'x'"), *chatter(40), *torchrun(1)], "KeyError: 'x'"),
        ([*traceback("KeyError: 'x'"), *traceback("DistNetworkError: Broken pipe"), *torchrun(1)], "KeyError: 'x'"),
        ([*traceback("AssertionError"), ": sizes differ"], "AssertionError: sizes differ"),
        ([*traceback("RuntimeError: Error(s) in loading:"), "\tsize mismatch for w"], "size mismatch for w"),
        (traceback(f"RuntimeError: {'/a_long_folder' * 30}/a.cu:2: bad mask"), "a.cu:2: bad mask"),
        (traceback("KeyErrorKeyError: : 'labels''labels'"), "\"KeyError: 'labels'\""),
        (traceback("urllib3.exceptions.ReadTimeoutError: slow"), "urllib3.exceptions.ReadTimeoutError: slow"),
        (['  File "a.py", line 3', "    x = = 1", "        ^", "SyntaxError: invalid syntax"], "SyntaxError"),
        (traceback("KeyError: 'x'", "ERROR 03-02 09:00:01 [core.py:387] "), "\"KeyError: 'x'\""),
        (["╭─ Traceback (most recent call last) ─╮", "│ a.py:8 in <module> │", "╰───╯", "KeyError: 'x'"], "KeyError"),
        (
            [
                *traceback("KeyError: Caught KeyError in DataLoader worker process 0."),
                "Original Traceback (most recent call last):",
                *traceback("KeyError: 'image'", function="_worker_loop")[1:],
            ],
            "KeyError: 'image'",
        ),
        (
            [
                "Indexing.cu:9: index: block: [1,0,0], thread: [0,0,0] Assertion `srcIndex < size` failed.",
                *traceback("RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`"),
            ],
            "srcIndex < size",
        ),
        (
            [
                *traceback("ImportError: no flash")[:2] * 3,
                "ImportErrorImportErrorImportError: : : no flashno flashno flash",
                *torchrun(1),
            ],
            '"ImportError: no flash"',
        ),
    ],
)  # fmt: skip
def test_the_quote_holds_the_reason(read, lines, quoted):
    log = read(*lines)
    assert quoted in death(log)["message"]
    assert log.run["status"] == "crashed"


@pytest.mark.parametrize(
    ("lines", "status", "ending"),
    [
        ([slurm(" DUE TO TIME LIMIT")], "aborted", "time limit"),
        ([slurm(" DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS")], "aborted", "node failure"),
        ([slurm(" DUE TO PREEMPTION")], "aborted", "preempted"),
        ([slurm(""), *torchrun(-15)], "aborted", "cancelled"),
        ([SRUN_EXIT, slurm("")], "crashed", "failed process"),
        (["[exiting program after 230.0 minutes] datetime: 2026-03-02 13:00:00"], "aborted", "planned stop"),
        (["[INFO] [launch.py:328:sigkill_handler] Main process received SIGINT, exiting"], "aborted", "interrupt"),
        ([*traceback("KeyboardInterrupt"), *CHAINED, *traceback("OSError: closed")], "aborted", "interrupt"),
        (["error: *** STEP 7.0 ON n1 FAILED (non-zero exit code) ***"], "crashed", "failed process"),
        ([*torchrun(-9), "error: Detected 1 oom_kill event in StepId=7.0."], "crashed", "host out of memory"),
        ([WATCHDOG, "terminate called after throwing", *torchrun(-6)], "crashed", "NCCL timeout"),
        ([*traceback(OOM, "[rank3]: "), *chatter(30), WATCHDOG], "crashed", "out of memory"),
        ([*traceback("KeyError: 'x'", "[rank3]: "), slurm(" DUE TO TIME LIMIT")], "crashed", "exception"),
        ([f"[ERROR] [launch.py:321] {['--flag'] * 400} exits with return code = -9"], "crashed", "killed"),
        (traceback("RuntimeError: Ran out of memory in memory space hbm."), "crashed", "out of memory"),
        (traceback("RuntimeError: Timed out waiting 60000ms for recv operation", "[rank0]: "), "crashed", "timeout"),
        (["[rank: 2] Child process with PID 7 terminated with code -9. Forcefully terminating"], "crashed", "killed"),
        ([*traceback("KeyError: 'x'"), *chatter(300)], "crashed", "exception"),
        (["Job ID: 7", "State: FAILED (exit code 1)"], "crashed", "failed process"),
        ([*traceback("EOFError"), "error: Detected 1 oom_kill event in StepId=7.0."], "crashed", "host out of memory"),
        (torchrun(-11), "crashed", "fatal signal"),
    ],
)  # fmt: skip
def test_endings_are_told_apart(run, lines, status, ending):
    log = run(*steady(5), *lines)
    assert (log.run["status"], log.run["ending"]) == (status, ending)


@pytest.mark.parametrize(
    ("line", "host"),
    [(f"gpu-7: {OOM}", "gpu-7"), ("python3: can't open file 'a.py'", ""), (f"slurmstepd-n1: {slurm('')}", "")],
)
def test_only_a_host_is_taken_for_one(read, line, host):
    assert read(line).findings["host"].fillna("").item() == host


def test_a_planned_stop_is_no_finding(run):
    assert run(*steady(5), "[exiting program at iteration 5] datetime: 2026-03-02 13:00:00").verdicts == []


def test_the_rank_that_was_killed_and_not_the_one_that_lost_it(run):
    lost = traceback("RuntimeError: [pair.cc:534] Connection closed by peer [10.0.0.4]:4711", "[rank8]: ")
    finding = death(run(*steady(5), *lost, *torchrun(-9, rank=10)))
    assert (finding["rank"], finding["host"], finding["title"]) == (10, "gpu-7", "Killed by signal 9 (SIGKILL)")
    assert "(local 2)" in finding["message"]


def test_a_helper_that_failed_before_a_time_limit(read):
    log = read(*traceback("ImportError: tracker"), *chatter(3), slurm(" DUE TO TIME LIMIT"))
    assert log.run["ending"] == "time limit"


@pytest.mark.parametrize(
    "lines",
    [
        [*traceback("OSError: retrying", function="download"), *chatter(30)],
        traceback("OSError: Directory not empty", function="_run_finalizers"),
        ["WARNING upload failed, retrying", *traceback("OSError: no route", function="upload")],
        ["ERROR CUDA out of memory, skipping the batch"],
        ["Thread HandlerThread:", *traceback("EOFError", function="run", path="/lib/threading.py")],
        ["2026-03-02 09:00:00 - ERROR - could not reach the tracker"],
    ],
)
def test_what_a_job_lives_through(run, lines):
    log = run(*steady(5), *lines)
    assert log.run["status"] == "unfinished"
    assert set(log.findings["severity"]) <= {"info"}


@pytest.mark.parametrize("count", [1, 9])
def test_a_loss_from_the_buffer_after_the_traceback(run, count):
    *steps, last = steady(count)
    bar, entry = trainer_stdout(last).split("{")
    log = run(*steps, bar, *traceback("OSError: No space left on device"), "{" + entry, writer=trainer_stdout)
    assert log.verdicts == [("error", "crash", "exception")]


def test_an_error_left_over_from_an_earlier_launch(run):
    log = run(*steady(5), *traceback(OOM), "Training starts at step 1", *steady(20))
    assert log.run["status"] == "unfinished"
    assert log.verdicts == [("warning", "crash", "out of memory"), ("warning", "restart", "1")]
    assert log.findings["caused_by"].tolist()[1] == "crash out of memory"


def test_a_launchers_banner_begins_an_attempt(read):
    banner = "Setting OMP_NUM_THREADS environment variable for each process to be 1 in default"
    log = read(banner, *traceback(OOM, "[rank2]: "), *torchrun(1), banner, WATCHDOG, *torchrun(-6, rank=1))
    assert log.verdicts == [("error", "crash", "NCCL timeout"), ("warning", "crash", "out of memory")]


def test_python_m_writes_its_last_steps_after_the_traceback(read):
    steps = [f"step {step} loss 2.5" for step in range(1, 99)]
    log = read(*steps[:30], *traceback("KeyError: 'x'", function="_run_module_as_main"), *steps[30:])
    assert log.run["status"] == "crashed"


def test_an_interrupt_without_its_newline_is_no_damage(run, read):
    lines = [
        "Exception ignored in: <function close>",
        *traceback("KeyboardInterrupt:"),
        *traceback("KeyboardInterrupt"),
    ]
    log = read(text=text_of(torchtitan, steady(5)) + "\n".join(lines))
    assert log.verdicts == [("warning", "crash", "cancelled")]


def memory_message(request="1.00 GiB", free="0.50 GiB", processes="", allocated="78.00 GiB", unused="0.50 GiB"):
    return (
        f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {request}. GPU 0 has a total capacity of "
        f"80.00 GiB of which {free} is free. {processes} Of the allocated memory {allocated} is allocated by PyTorch, "
        f"and {unused} is reserved by PyTorch but unallocated. If reserved but unallocated memory is large try setting "
        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True to avoid fragmentation."
    )


def own(size):
    return f"Including non-PyTorch memory, this process has {size} GiB memory in use."


@pytest.mark.parametrize(
    ("message", "shortage", "advice"),
    [
        (memory_message(processes=own(79.5)), "full", "micro-batch"),
        (memory_message(processes="Process 77 has 79.50 GiB memory in use."), "full", "78.00 GiB of 80.00 GiB"),
        (memory_message(processes=own(79.5), allocated="60.00 GiB", unused="18.50 GiB"), "fragmented", "expandable"),
        (
            memory_message(processes=f"Process 7 has 40.00 GiB memory in use. {own(39.5)}", allocated="38.00 GiB"),
            "another process",
            "holds 40.00 GiB",
        ),
        (memory_message(processes=own(79.5), allocated="49.00 GiB"), "memory outside PyTorch", "30.00 GiB"),
        (memory_message(request="256.00 GiB"), "one huge request", "larger than the whole GPU"),
        (memory_message(processes=f"{own(40)} 40.00 GiB allowed;", allocated="39.00 GiB"), "a limit", "40.00 GiB"),
        (
            "RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 16.00 GiB total capacity; "
            "2.00 GiB already allocated; 10.00 MiB free; 2.10 GiB reserved in total by PyTorch)",
            "another process",
            "13.89 GiB",
        ),
    ],
)
def test_out_of_memory_is_explained(read, message, shortage, advice):
    finding = death(read(*traceback(message)))
    assert finding["title"] == f"Out of memory ({shortage})"
    assert advice in finding["message"]
    assert ("expandable" in finding["message"]) == (shortage == "fragmented")


@pytest.mark.parametrize("host", ["localhost", "node7", "10.0.0.7"])
def test_the_peers_stacks_do_not_show_that_a_job_went_on(read, host):
    stacks = [f"frame #{depth}: <unknown function> + 0x5f (0x7f in /lib/libc.so.6)" for depth in range(60)]
    exit_notice = "[ERROR] [launch.py:341:sigkill_handler] ['python', 'train.py'] exits with return code = -11"
    lines = [*traceback(OOM, "[rank0]: "), *stacks, exit_notice]
    assert death(read(*(f"{host}: {line}" for line in lines)))["title"] == "Out of memory"


def test_a_message_without_figures_is_not_explained(read):
    assert death(read(*traceback(f"{OOM} GPU ")))["title"] == "Out of memory"
