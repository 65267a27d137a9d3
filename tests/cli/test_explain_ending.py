"""cuwhy explain: each program's messages, and which of a log's failures ended the run."""

import gzip
import json
import subprocess

import pytest
from harness import CUWHY, TIMEOUT_S, cuwhy
from test_explain import (
    CUDNN_FAILS,
    LOGS,
    NO_CUDART,
    SLURM_KILL,
    best,
    causes,
    explain,
    run,
    torch_1,
)

MESSAGES = [
    line.replace("\\n", "\n").split("\t")
    for line in (LOGS / "messages.tsv").read_text().splitlines()
    if not line.startswith("#")
]
FULL = torch_1("200.00 MiB", "8.00 GiB", "6.90 GiB", "12.00 MiB", "7.02 GiB")
SKIPPED = "WARNING: skipping batch: " + FULL
STEPS = "".join(f"step {step} loss 0.25\n" for step in range(8))
ASSERT = "RuntimeError: CUDA error: device-side assert triggered\n"
KEY_ERROR = "Traceback (most recent call last):\n  File \"a.py\", line 3\nKeyError: 'label'\n"
TIMEOUT = "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)\n"
STOP = "slurmstepd: error: *** JOB 7 ON a CANCELLED AT 2025-01-07T10:11:12 DUE TO TIME LIMIT ***"
NO_NVML = "Failed to initialize NVML: Unknown Error\n"
SEGFAULT = "Segmentation fault (core dumped)\n"


def quoted(answer):
    return [quote["text"] for quote in answer["ending"]]


@pytest.mark.parametrize(
    ("cause", "certainty", "text"),
    MESSAGES,
    ids=[f"{n}-{row[0]}" for n, row in enumerate(MESSAGES, 2)],
)
def test_a_programs_message_leads_with_its_cause_also_under_docker_build(cause, certainty, text):
    answer = explain(text + "\n")
    first = answer["candidates"][0]
    assert (first["cause"], first["certainty"]) == (cause, certainty)
    assert explain("".join(f"#12 34.56 {line}\n" for line in text.split("\n"))) == answer


@pytest.mark.parametrize("survived", [SKIPPED, FULL], ids=["said", "unsaid"])
@pytest.mark.parametrize(
    ("end", "expected"),
    [(ASSERT, ["earlier-error"]), (SLURM_KILL, ["oom-killed"]), (KEY_ERROR, [])],
    ids=["assert", "kill", "exception"],
)
def test_a_failure_that_the_work_went_on_from_is_not_the_cause(survived, end, expected):
    answer = explain(survived + STEPS + end)
    assert causes(answer) == expected
    assert (answer["survived"]["line"], answer["survived"]["outcome"]) == (1, "handled")


def test_steps_that_redraw_one_line_count_as_steps():
    assert causes(explain((FULL + STEPS + SLURM_KILL).replace("\n", "\r"))) == ["oom-killed"]


def test_a_kill_long_after_a_failure_is_the_end_whatever_the_work_prints():
    assert best(FULL + "wrote a tile\n" * 200 + SLURM_KILL)["cause"] == "oom-killed"


def test_a_handled_failure_in_a_run_that_ends_well_has_no_cause():
    assert causes(explain(SKIPPED + STEPS)) == []
    assert run(SKIPPED + STEPS).stdout.startswith(b"No CUDA failure ended this run")


def test_steps_after_the_only_failure_leave_it_explained_but_undecided():
    answer = explain(FULL + STEPS)
    assert (causes(answer)[0], answer["decided"]) == ("workload-too-large", False)


def test_a_few_late_steps_or_other_ranks_loading_are_no_survival():
    loading = "Loading checkpoint shards:  50%|##  | 2/4 [00:04<00:04,  2.31s/it]\n" * 9
    assert explain(FULL + "step 4 loss 0.2\n" + loading)["failure"]["outcome"] == "failed"


def test_the_figures_are_those_of_the_last_of_many_survived_failures():
    last = torch_1("37.25 GiB", "8.00 GiB", "1.00 GiB", "6.00 GiB", "1.10 GiB")
    assert best((FULL + STEPS) * 40 + last)["cause"] == "request-too-large"


def test_a_warning_is_not_the_cause_of_an_unrelated_exception():
    assert causes(explain(NO_CUDART + KEY_ERROR)) == []
    assert causes(explain("W Couldn't invoke ptxas --version\n" + STEPS)) == []


@pytest.mark.parametrize(
    ("first", "cause"),
    [
        (NO_NVML, "container-runtime"),
        ("Failed to initialize\nNVML: Unknown\nError\n", "container-runtime"),
        ("ok\n" * 43_500 + NO_NVML, "container-runtime"),
        ((LOGS / "d_fraction.log").read_text(), "request-too-large"),
    ],
    ids=["warning", "wrapped", "late", "refusal"],
)
@pytest.mark.parametrize(
    ("end", "certainty"),
    [
        ("", "likely"),
        ("Error: exiting\nbye\n", "likely"),
        ("error: this needs a GPU\ntrain.py FAILED\n", "likely"),
        (
            "ChildFailedError:\na.py FAILED\nFailures:\nRoot Cause (first observed failure):",
            "likely",
        ),
        ("How can I fix this error?", "likely"),
        ("error: row 7 has no label", "possible"),
        ("cp: cannot stat 'x'\n" + "bye\n" * 1500, "possible"),
        (KEY_ERROR, "possible"),
    ],
    ids=["nothing", "echo", "gpu", "torchrun", "poster", "error", "complaint", "exception"],
)
def test_what_a_program_goes_on_from_is_only_possible_after_other_trouble(
    first, cause, end, certainty
):
    lead = best(first + end)
    assert (lead["cause"], lead["certainty"]) == (cause, certainty)


@pytest.mark.parametrize(
    "text",
    [
        "tests/test_a.py::test_maps[CUDA_ERROR_ILLEGAL_ADDRESS] PASSED",
        "tests/test_a.py::test_text[CUDA error: out of memory]",
        "test_cudaErrorAssert (a.Statuses) ... ok",
        "[ RUN      ] Statuses.CUDNN_STATUS_ALLOC_FAILED",
        'if "CUDA out of memory" in str(e):',
        "12 passed, 0 failed",
        "If you are running out of memory on the GPU, lower the batch size",
    ],
)
def test_a_tests_name_code_or_advice_is_no_failure(text):
    assert run(text).stdout.startswith(b"No CUDA failure was found")


def test_what_a_failed_test_printed_is_a_failure():
    assert causes(explain("FAILED tests/test_a.py::test_b[3] - " + ASSERT)) == ["earlier-error"]


@pytest.mark.parametrize("setting", ["memory_fraction=0.1", "allow_growth = True"])
def test_a_setting_tried_afterwards_is_no_evidence(setting):
    assert best(f"{setting}\n{CUDNN_FAILS}")["cause"] != "own-pool"
    assert causes(explain(f"{CUDNN_FAILS}{setting}\n")) == causes(explain(CUDNN_FAILS))


def test_a_schedulers_sigkill_is_not_for_memory():
    answer = explain(f"{STOP}\n  exitcode  : -9 (pid: 771)\n")
    assert (causes(answer), quoted(answer)) == (["stopped"], [STOP])


@pytest.mark.parametrize(("end", "cause"), [(STOP + "\n", "stopped"), (SEGFAULT, "crash")])
def test_a_stop_or_a_crash_is_the_cause_only_if_nothing_failed_before_it(end, cause):
    assert causes(explain(SKIPPED + STEPS + end)) == [cause]
    assert best(end + TIMEOUT)["cause"] == cause
    for text in (FULL + end, KEY_ERROR + end, TIMEOUT + end, end + STEPS):
        assert cause not in causes(explain(text))
    assert not explain(end + KEY_ERROR)["decided"]


def test_a_timeout_is_an_echo_of_another_ranks_failure():
    assert best(TIMEOUT + FULL)["cause"] == "workload-too-large"
    answer = explain(KEY_ERROR + TIMEOUT)
    assert not answer["decided"]
    assert "KeyError: 'label'" in quoted(answer)


@pytest.mark.parametrize(
    "line",
    [
        "KeyError: 'größe'",
        "java.lang.OutOfMemoryError: out of memory",
        "Aborted (core dumped)",
        "[10:20:31] [E] Engine set up failed",
        "level=ERROR msg=stopped",
    ],
)
def test_an_unknown_failure_is_quoted(line):
    answer = explain(f"{STEPS}{line}\n")
    assert (answer["candidates"], answer["ending"]) == ([], [{"line": 9, "text": line}])
    assert line.encode() in run(line).stdout
    assert b"No CUDA failure" not in run(line).stdout
    assert quoted(explain(f"{line}\n{STEPS}")) == []


def test_a_quoted_line_cannot_drive_the_terminal():
    shown = run(b"KeyError: \033]0;title\007 \xc2\x9b2J \xe2\x80\xae \xff end").stdout.decode()
    assert "end" in shown
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("culprit", "expected"),
    [
        (FULL, "workload-too-large"),
        (SLURM_KILL, "oom-killed"),
        (KEY_ERROR, None),
        (SEGFAULT, "crash"),
    ],
    ids=["memory", "kill", "exception", "crash"],
)
def test_of_a_jobs_logs_the_rank_that_failed_is_chosen(tmp_path, culprit, expected):
    paths = [tmp_path / f"rank{rank}.log.gz" for rank in range(4)]
    for path, text in zip(paths, [TIMEOUT, culprit, STEPS, STOP], strict=True):
        path.write_bytes(gzip.compress(text.encode()))
    answer = json.loads(cuwhy("explain", "--json", *paths).stdout)
    assert next(iter(causes(answer)), None) == expected
    assert [file["chosen"] for file in answer["files"]] == [False, True, False, False]
    assert [file["failed"] for file in answer["files"]] == [True, True, False, True]
    assert "rank1.log.gz" in cuwhy("explain", *paths).stdout


def test_a_full_disk_that_was_only_logged_or_is_inotifys_is_no_cause():
    logged = "WARNING cache not saved: [Errno 28] No space left on device\n"
    assert best(logged + FULL)["cause"] == "workload-too-large"
    assert causes(explain(logged + KEY_ERROR)) == []
    assert causes(explain("inotify_add_watch(/data) failed: No space left on device\n")) == []


@pytest.mark.parametrize(
    "line",
    [
        "NCCL INFO NET/Plugin : dlerror=libnccl-net.so: cannot open shared object file",
        "WARNING: libcufile.so.0: cannot open shared object file: No such file or directory",
        "Failed to load library libonnxruntime_providers_tensorrt.so with error: libnvinfer.so.10: "
        "cannot open shared object file",
        "UserWarning: Failed to load image Python extension: undefined symbol: _ZN3c1017Register",
        "WARNING: using xformers: FlashAttention only supports Ampere GPUs or newer.",
        "WARNING: no extension: ImportError('libcuda.so.1: cannot open shared object file')",
        "Could not load library libnvrtc.so. Error: libnvrtc.so: cannot open shared object file",
        "semget failed: No space left on device",
        "mkdir /sys/fs/cgroup/memory/docker/4f2a: no space left on device",
        "ioctl(VIDIOC_STREAMON): No space left on device\n/dev/video1: No space left on device",
        "could not create session key: disk quota exceeded",
    ],
)
def test_a_lookalike_does_not_explain_a_later_exception(line):
    answer = explain(line + "\n" + KEY_ERROR)
    assert causes(answer) == []
    assert quoted(answer)[-1] == "KeyError: 'label'"
    assert causes(explain(line + "\n" + ASSERT)) == ["earlier-error"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("job.sh: line 4: nvcc: command not found", "toolkit-missing"),
        (
            "WARNING Failed to import from vllm._C with ImportError('libcudart.so.12: "
            "cannot open shared object file')",
            "library-missing",
        ),
    ],
)
def test_a_part_that_may_not_be_needed_gives_way_only_to_a_known_failure(line, cause):
    assert causes(explain(line + "\n" + KEY_ERROR))[0] == cause
    assert causes(explain(line + "\n" + ASSERT)) == ["earlier-error"]


@pytest.mark.parametrize(
    ("line", "certainty"),
    [
        ("NVRM: GPU at 0000:01:00.0 has fallen off the bus.", "shown"),
        ("NVRM: GPU 0000:01:00.0: GPU has fallen off the bus.", "shown"),
        ("installed in this system has\nNVRM: fallen off the bus and is not responding", "shown"),
        ("nvme0: device has fallen off the bus", "possible"),
    ],
)
def test_only_a_gpu_that_fell_off_the_bus_is_shown(line, certainty):
    assert explain(line + "\n")["candidates"][0]["certainty"] == certainty


@pytest.mark.parametrize(
    "milestone", ["To see the GUI go to: http://127.0.0.1:8188", "[I] Engine built in 93.1 sec."]
)
def test_what_failed_before_a_finished_start_is_not_the_cause(milestone):
    extension = "ImportError: libcudart.so.11.0: cannot open shared object file\n"
    assert causes(explain(extension + ASSERT))[0] == "library-missing"
    assert causes(explain(extension + milestone + "\n" + ASSERT)) == ["earlier-error"]


@pytest.mark.parametrize("copies", [1, 7, 40, 20_000])
def test_a_message_is_found_after_repeats_of_its_start(copies):
    answer = explain("cuInit " * copies + ": CUDA_ERROR_NO_DEVICE\n")
    assert (answer["failure"]["call"], causes(answer)[0]) == ("cuInit", "no-device")


@pytest.mark.parametrize(("dots", "expected"), [(10, []), (600, ["earlier-error"])])
def test_in_a_long_line_a_runners_word_counts_only_nearby(dots, expected):
    line = "error: a, " * 9000 + "PASSED error: b " + "." * dots + " " + ASSERT
    assert causes(explain(line)) == expected


@pytest.mark.parametrize(
    "end", ["", KEY_ERROR, "cp: cannot stat 'x'\n", STEPS], ids=["none", "key", "cp", "steps"]
)
@pytest.mark.parametrize(
    "text",
    [NO_NVML, FULL, TIMEOUT, STEPS, (LOGS / "d_fraction.log").read_text()],
    ids=["warning", "failure", "echo", "healthy", "refusal"],
)
def test_run_names_the_cause_that_explain_leads_with(tmp_path, text, end):
    log = tmp_path / "log"
    with log.open("w") as stream:
        command = [CUWHY, "run", "--dir", tmp_path / "traces", "--", "sh", "-c", "cat >&2; exit 1"]
        subprocess.run(
            command, input=text + end, text=True, stderr=stream, timeout=TIMEOUT_S, check=False
        )
    said = log.read_text().removeprefix(text + end)
    lead = next(iter(causes(explain(text + end))), None)
    is_left_behind = "step " in text + end or (text == NO_NVML and end)
    if not lead:
        assert said == ""
    elif is_left_behind:
        assert said.endswith(f"hints at {lead}, which may be unrelated [undetermined]\n")
    else:
        assert said.endswith(f"[{lead}]\n")


FAULT = """cuwhy: cuStreamSynchronize failed: CUDA_ERROR_ASSERT (710)
  cause   a class label is out of range, says an assert in a kernel launched at train.py:47
          in step; cuStreamSynchronize is only the messenger [earlier-error]
          the assert is `t >= 0 && t < n_classes`, at Loss.cu:245
          it was nll_loss<float, long>
          first seen by cuStreamSynchronize, 221 launches later
  fix     A label is outside 0 to n_classes - 1
"""


def test_the_launch_in_cuwhys_own_message_is_carried_through():
    text = FAULT + FAULT.replace("47", "48")
    answer = explain(text)
    launch = {"line": 2, "site": "train.py:47 in step", "kernel": "nll_loss<float, long>"}
    assert (answer["launch"], answer["later"]) == (launch, [])
    assert best(text)["fix"].startswith("A label") and "BLOCKING" not in best(text)["fix"]
    assert b"nll_loss<float, long>, at train.py:47 in step" in run(text).stdout


def test_cuwhys_last_line_alone_names_the_launch():
    text = "cuwhy: cuCtxSynchronize failed: a kernel that timed out, from a launch at a.py:3 in f"
    answer = explain(text + " [earlier-error]\n")
    assert answer["launch"] == {"line": 1, "site": "a.py:3 in f", "kernel": None}
    assert causes(answer) == ["earlier-error"] and "a.py:3" in answer["candidates"][0]["fix"]
    assert answer["candidates"][0]["fix"].startswith("Shorten")
    assert causes(explain(text)) == []


def test_cuwhys_doubt_about_a_launch_is_kept():
    text = FAULT.replace(
        "a class label is out of range, says an assert", "most likely, an exception"
    )
    text = text.replace("t >= 0 && t < n_classes", "")
    assert b"most likely nll_loss" in run(text).stdout
    assert "cuwhy check" in best(text)["fix"]


def test_what_cuwhy_advises_to_set_is_not_taken_as_set():
    text = (LOGS / "tensorflow2_pool.log").read_text() + STEPS
    advice = "cuwhy: why: if that is the cause: Set TF_FORCE_GPU_ALLOW_GROWTH=true\n"
    assert explain(text + advice)["candidates"] == explain(text)["candidates"]


def test_no_launch_or_kernel_is_claimed_beyond_what_the_message_names():
    assert explain(FAULT + STEPS + ASSERT)["launch"] is None
    assert b"as cuwhy says" not in run(FULL + FAULT).stdout
    several = FAULT.replace("nll_loss<float, long>", "one of these:")
    assert explain(several)["launch"]["kernel"] is None
