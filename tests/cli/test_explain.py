"""cuwhy explain: the causes that it ranks for a log, and those that it must not claim."""

import json
import re
import subprocess

import pytest
from harness import CUWHY, GIB, MIB, ROOT, TIMEOUT_S

LOGS = ROOT / "tests/cli/logs"
TF = "2019-05-01 10:00:00.1: E tensorflow/stream_executor/cuda/cuda_driver.cc:806] "
CUDNN_FAILS = TF + "Could not create cudnn handle: CUDNN_STATUS_ALLOC_FAILED\n"


def log(name):
    return (LOGS / f"{name}.log").read_text(encoding="utf-8")


def run(data, *arguments):
    return subprocess.run(
        [CUWHY, "explain", *arguments],
        input=data.encode() if isinstance(data, str) else data,
        capture_output=True,
        timeout=TIMEOUT_S,
        check=False,
    )


def explain(data):
    done = run(data, "--json")
    assert (done.returncode, done.stderr) == (0, b"")
    answer = json.loads(done.stdout)
    for candidate in answer["candidates"]:
        assert candidate["why"]
        assert candidate["fix"] or candidate["cause"] == "undetermined"
        assert candidate["settle"] or candidate["certainty"] == "shown"
    return answer


def causes(answer):
    return [candidate["cause"] for candidate in answer["candidates"]]


def best(data):
    return explain(data)["candidates"][0]


def table(used, *processes, total=8192):
    rows = [
        f"|    0   N/A  N/A   {4000 + index}      {kind}   {name}      {size}MiB |\n"
        for index, (kind, name, size) in enumerate(processes)
    ]
    return (
        "| NVIDIA-SMI 535.54.03    Driver Version: 535.54.03    CUDA Version: 12.2 |\n"
        "|   0  Tesla T4      Off | 00000000:00:04.0 Off |       0 |\n"
        f"| N/A   40C    P8   9W /  70W |  {used}MiB / {total}MiB |   0%   Default |\n"
        + ("".join(rows) or "|  No running processes found   |\n")
    )


def torch_1(request, total, allocated, free, reserved):
    return (
        f"RuntimeError: CUDA out of memory. Tried to allocate {request} (GPU 0; {total} total "
        f"capacity; {allocated} already allocated; {free} free; {reserved} reserved in total by "
        "PyTorch) If reserved memory is >> allocated memory try setting max_split_size_mb to avoid "
        "fragmentation.\n"
    )


def torch_2(holders, allocated, cached):
    return (
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total "
        f"capacity of 24.00 GiB of which 300.00 MiB is free. {holders} Of the allocated memory "
        f"{allocated} is allocated by PyTorch, and {cached} is reserved by PyTorch but "
        "unallocated. If reserved but unallocated memory is large try setting "
        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True to avoid fragmentation.\n"
    )


FRAGMENTED = torch_2("this process has 23.60 GiB memory in use.", "15.00 GiB", "8.10 GiB")


def test_a_bare_alloc_failed_lists_both_memories_and_claims_neither():
    answer = explain(log("a_alloc_failed"))
    assert causes(answer) == ["own-pool", "other-process", "orphan-process", "host-memory"]
    assert not answer["decided"]
    assert answer["figures"]["total_bytes"] is None
    assert b"The log can't tell" in run(log("a_alloc_failed")).stdout


def test_a_second_tensorflow_is_named():
    first = best(log("a_second_tensorflow"))
    assert (first["cause"], first["certainty"]) == ("other-process", "likely")
    assert "pid 8841" in first["why"]


def test_a_cascade_is_ranked_for_its_first_failure():
    answer = explain(log("b_cascade"))
    assert causes(answer)[0] == "own-pool"
    assert "bad-argument" not in causes(answer)
    assert (answer["failure"]["call"], answer["failure"]["line"]) == ("cublasCreate", 8)
    assert [later["call"] for later in answer["later"]] == ["cudnnCreate", "cudnnDestroy"]
    assert answer["system"] == "windows"
    assert b"cuwhy run" not in run(log("b_cascade")).stdout


def test_ample_memory_clears_the_pool_and_the_desktop():
    answer = explain(log("c_worked_last_week"))
    assert causes(answer)[:2] == ["driver-mismatch", "jit-cache"]
    cleared = {entry["cause"] for entry in answer["ruled_out"]}
    assert cleared == {"own-pool", "other-process", "desktop"}
    assert not cleared & set(causes(answer))
    assert not answer["decided"]
    assert b"what changed" in run(log("c_worked_last_week")).stdout


def test_free_memory_before_a_default_pool_clears_nothing():
    answer = explain(log("c_worked_last_week").replace("config.gpu", "# config.gpu"))
    assert causes(answer)[0] == "own-pool"
    assert {"driver-mismatch", "jit-cache"} <= set(causes(answer))
    assert (answer["decided"], answer["ruled_out"]) == (False, [])


def test_a_fraction_above_what_is_offered_is_handled_and_gets_one_that_fits():
    answer = explain(log("d_fraction"))
    (only,) = answer["candidates"]
    assert only["cause"] == "request-too-large"
    assert "WDDM" in only["why"]
    assert "is 0.83" in only["fix"]
    assert answer["failure"]["outcome"] == "handled"
    assert answer["figures"]["requested_bytes"] == 5411658752
    assert answer["figures"]["fraction"] == 0.84


def test_a_refusal_is_not_the_failure_if_a_real_one_follows():
    answer = explain(log("d_fraction") + "RuntimeError: CUDA error: misaligned address\n")
    assert causes(answer) == ["earlier-error"]
    assert answer["failure"]["status"] == "cudaErrorMisalignedAddress"


def test_caffe_on_two_gpus_hears_where_its_handle_was_made():
    first = best(log("e_two_nets"))
    assert (first["cause"], first["certainty"]) == ("wrong-device", "likely")
    assert "when the net was built" in first["why"]
    assert "SetDevice" in first["fix"]


def test_caffe_without_a_sign_of_a_second_gpu_is_only_suspected():
    alone = log("e_two_nets").split("\n\n")[1]
    assert (best(alone)["cause"], best(alone)["certainty"]) == ("wrong-device", "possible")
    assert best(table(10) + alone)["cause"] != "wrong-device"


def test_an_invalid_device_ordinal_is_a_bad_argument_with_a_fix_of_its_own():
    first = best("RuntimeError: CUDA error: invalid device ordinal")
    assert (first["cause"], first["certainty"]) == ("bad-argument", "likely")
    assert "lower device number" in first["fix"]
    assert "nvidia-smi -L" in first["settle"]


def test_a_small_neighbour_of_a_full_process_is_only_possible():
    holders = "Process 77 has 2.00 GiB memory in use. this process has 21.60 GiB memory in use."
    answer = explain(torch_2(holders, "21.00 GiB", "90.00 MiB"))
    certainties = {each["cause"]: each["certainty"] for each in answer["candidates"]}
    assert causes(answer)[0] == "workload-too-large"
    assert certainties["other-process"] == "possible"


def test_a_kernels_fault_after_alloc_failed_may_have_come_first():
    failure = "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate(h)\n"
    first = best(failure + "RuntimeError: CUDA error: device-side assert triggered\n")
    assert first["cause"] == "earlier-error"
    assert first["why"].startswith("line 2 ")


BFC = TF + "Allocator (GPU_0_bfc) ran out of memory trying to allocate 1.20GiB (rounded to 1)\n"
POOL = TF + "Created device /job:localhost/replica:0/task:0/device:GPU:0 with {} MB memory:\n"
NO_CUDART = TF + "Could not load dynamic library 'libcudart.so.11.0'; dlerror: not found\n"
CASES = {
    "tensorflow 2": (log("tensorflow2_pool"), "own-pool", "likely"),
    "jax, listed by nvidia-smi": (log("jax_pool"), "own-pool", "likely"),
    "jax with room": (log("jax_with_room"), "library-mismatch", "possible"),
    "pytorch's neighbour": (log("pytorch_neighbour"), "other-process", "likely"),
    "an assert before ALLOC_FAILED": (log("pytorch_assert"), "earlier-error", "shown"),
    "a holder from the start": (
        table(7800, ("C", "python", 7790)) + CUDNN_FAILS,
        "other-process",
        "likely",
    ),
    "a holder that may be the program": (
        CUDNN_FAILS + table(7800, ("C", "python", 7790)),
        "other-process",
        "possible",
    ),
    "memory that nobody holds": (table(7800) + CUDNN_FAILS, "orphan-process", "likely"),
    "a desktop": (CUDNN_FAILS + table(1800, ("G", "Xorg", 1790), total=2048), "desktop", "likely"),
    "a small desktop": (CUDNN_FAILS + table(1300, ("G", "Xorg", 1290)), "own-pool", "possible"),
    "a full pool": (POOL.format(13775) + BFC, "workload-too-large", "likely"),
    "a tiny pool": (POOL.format(120) + BFC, "other-process", "possible"),
    "a tiny pool by choice": (
        "memory_limit=120\n" + POOL.format(120) + BFC,
        "pool-limit",
        "likely",
    ),
    "pytorch outgrows the card": (
        torch_1("200.00 MiB", "8.00 GiB", "6.90 GiB", "12.00 MiB", "7.02 GiB"),
        "workload-too-large",
        "likely",
    ),
    "one huge tensor": (
        torch_1("37.25 GiB", "8.00 GiB", "1.00 GiB", "6.00 GiB", "1.10 GiB"),
        "request-too-large",
        "shown",
    ),
    "refused with room": (
        torch_1("20.00 MiB", "11.00 GiB", "9.00 MiB", "9.20 GiB", "22.00 MiB"),
        "host-memory",
        "possible",
    ),
    "fragments": (FRAGMENTED, "fragmentation", "likely"),
    "a container lists the program as a stranger": (
        torch_2("Process 9120 has 23.60 GiB memory in use.", "23.00 GiB", "90.00 MiB"),
        "workload-too-large",
        "likely",
    ),
    "tensorboard's warning before pytorch's failure": (
        NO_CUDART + FRAGMENTED,
        "fragmentation",
        "likely",
    ),
    "cupy": (
        "cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 80,000,000 bytes "
        "(allocated so far: 7,000,000,000 bytes).",
        "workload-too-large",
        "possible",
    ),
    "caffe's data": (
        "F0101 syncedmem.cpp:71] Check failed: error == cudaSuccess (2 vs. 0)  out of memory",
        "workload-too-large",
        "possible",
    ),
    "pinned memory": (
        TF + "failed to alloc 8589934592 bytes on host: CUDA_ERROR_OUT_OF_MEMORY",
        "pinned-limit",
        "likely",
    ),
    "cudnn names the host": (
        "RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED",
        "host-memory",
        "likely",
    ),
    "an updated driver": (
        TF + "failed call to cuInit: CUDA_ERROR_NO_DEVICE\n"
        "kernel version 384.90.0 does not match DSO version 384.111.0 -- cannot find devices",
        "driver-mismatch",
        "shown",
    ),
    "no driver": (
        NO_CUDART + TF + "failed call to cuInit: UNKNOWN ERROR (303)",
        "no-device",
        "likely",
    ),
    "a missing cudnn": (
        TF
        + "Could not load dynamic library 'cudnn64_8.dll'; dlerror: not found\n"
        + CUDNN_FAILS.replace("ALLOC_FAILED", "INTERNAL_ERROR"),
        "library-missing",
        "likely",
    ),
    "another cudnn": (
        TF + "Loaded runtime CuDNN library: 8.0.5 but source was compiled with: 8.1.0.\n",
        "library-mismatch",
        "shown",
    ),
    "an old driver": (
        "RuntimeError: The NVIDIA driver on your system is too old (found version 11040).",
        "driver-too-old",
        "likely",
    ),
    "a new card": (
        "RuntimeError: CUDA error: no kernel image is available for execution on the device",
        "unsupported-arch",
        "shown",
    ),
    "a fork": (
        "RuntimeError: Cannot re-initialize CUDA in forked subprocess.",
        "fork-after-init",
        "shown",
    ),
    "a capture": (
        "RuntimeError: CUDA error: operation not permitted when stream is capturing",
        "graph-capture",
        "shown",
    ),
    "nccl": ("NCCL WARN Cuda failure 2 'out of memory'", "workload-too-large", "possible"),
    "ecc": ("CUDA error: uncorrectable ECC error encountered", "hardware-fault", "shown"),
    "words that it doesn't know": ("CUDA error: mapping exhausted", "undetermined", "possible"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_first_candidate_and_how_sure_it_is(name):
    text, cause, certainty = CASES[name]
    first = best(text)
    assert (first["cause"], first["certainty"]) == (cause, certainty)


SLURM_KILL = "slurmstepd: error: Detected 1 oom_kill event in StepId=4127.batch.\n"
WORKER_KILL = "RuntimeError: DataLoader worker (pid 8841) is killed by signal: Killed.\n"


@pytest.mark.parametrize(
    ("text", "certainty"),
    [
        (SLURM_KILL, "shown"),
        ("slurmstepd: error: Detected 2 oom-kill event(s) in step 4127.batch cgroup.", "shown"),
        ("[912.3] Out of memory: Killed process 8841 (python) total-vm:91234kB", "likely"),
        ("Memory cgroup out of memory: Kill process 8841 (python) score 998", "likely"),
        (WORKER_KILL, "possible"),
        (WORKER_KILL + SLURM_KILL, "shown"),
    ],
    ids=["slurm", "old slurm", "kernel", "old kernel", "worker", "worker under slurm"],
)
def test_a_kill_for_host_memory_is_named_where_no_cuda_call_failed(text, certainty):
    answer = explain(text)
    (only,) = answer["candidates"]
    assert (only["cause"], only["certainty"], answer["failure"]) == ("oom-killed", certainty, None)
    assert f"oom-killed ({certainty})".encode() in run(text).stdout


def test_a_kill_outranks_a_warning_and_not_a_failure():
    assert best(NO_CUDART + SLURM_KILL)["cause"] == "oom-killed"
    assert "oom-killed" not in causes(explain(CUDNN_FAILS + SLURM_KILL))


def test_another_signal_or_a_counter_is_no_kill():
    assert causes(explain(WORKER_KILL.replace("Killed", "Terminated") + "oom_kill 0\n")) == []


def statuses():
    rows = (ROOT / "lib/cuda/statuses.def").read_text()
    return sorted(set(re.findall(r'STATUS\((CUBLAS|CUDNN), \d+, "(\w+)", (?!PENDING)', rows)))


def test_no_wording_of_a_status_is_too_short_for_the_search():
    source = (ROOT / "tools/logs/statuses.c").read_text()
    least = int(re.search(r"OPENING_LENGTH = (\d+)", source)[1])
    wordings = re.findall(r'\{"([^"]+)",', source.split("wordings[] = {")[1].split("};")[0])
    assert wordings and min(len(re.sub(r"\W", "", each)) for each in wordings) >= least


def test_every_status_of_the_libraries_is_read_whole_and_gets_an_answer():
    for library, name in statuses():
        answer = explain(f"{library}_STATUS_{name}")
        assert answer["failure"]["status"] == f"{library}_STATUS_{name}"
        assert answer["candidates"]


@pytest.mark.parametrize(
    "name", ["INTERNAL_ERROR", "ALLOC_FAILED", "EXECUTION_FAILED", "BAD_PARAM"]
)
def test_a_bare_status_decides_nothing(name):
    answer = explain(f"CUDNN_STATUS_{name}")
    assert len(answer["candidates"]) > 1
    assert not answer["decided"]


def test_figures_of_one_among_several_gpus_decide_nothing():
    second = "Found device 1 with properties:\ntotalMemory: 7.93GiB freeMemory: 7.80GiB\n"
    answer = explain(second + log("a_second_tensorflow"))
    assert answer["figures"]["gpu_assumed"]
    assert not answer["decided"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        log("tensorflow2_healthy"),
        table(7800, ("C", "python", 7790)),
        "status == CUDNN_STATUS_SUCCESS\nCUDA error: no error\nquery: CUDA_ERROR_NOT_READY\n",
        "UserWarning: Plan failed with a cudnnException: CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR: "
        "cudnnFinalize Descriptor Failed cudnn_status: CUDNN_STATUS_NOT_SUPPORTED",
        "epoch 3 val_error: 0.031 error: 0.02",
    ],
    ids=["empty", "healthy", "table", "success", "plan", "metric"],
)
def test_a_log_without_a_cuda_failure_gets_that_answer(text):
    answer = explain(text)
    assert (answer["schema"], answer["candidates"], answer["failure"]) == (1, [], None)
    assert run(text).stdout.startswith(b"No CUDA failure")


@pytest.mark.parametrize(
    ("text", "advice", "setting"),
    [
        (log("b_cascade"), "allow_growth", "config.gpu_options.allow_growth = True"),
        (log("tensorflow2_pool"), "ALLOW_GROWTH", "os.environ['TF_FORCE_GPU_ALLOW_GROWTH']='true'"),
        (log("jax_pool"), "PREALLOCATE=false", "XLA_PYTHON_CLIENT_PREALLOCATE=false"),
        (log("pytorch_assert"), "CUDA_LAUNCH_BLOCKING", "CUDA_LAUNCH_BLOCKING=1 python a.py"),
        (FRAGMENTED, "expandable_segments", "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"),
    ],
    ids=["tensorflow 1", "tensorflow 2", "jax", "blocking", "segments"],
)
def test_a_fix_suits_the_framework_and_is_not_given_once_it_is_set(text, advice, setting):
    assert advice in best(text)["fix"]
    assert advice.encode() not in run(f"{setting}\n{text}").stdout


def test_jax_is_told_the_fraction_variable_that_it_has():
    assert "XLA_CLIENT_MEM_FRACTION=0.70" in best(log("jax_pool"))["fix"]
    unset = log("jax_pool").split("\n", 1)[1]
    assert "XLA_PYTHON_CLIENT_MEM_FRACTION=0.70" in best(unset)["fix"]


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ("1.50G", 3 * GIB // 2),
        ("1.5 GiB", 3 * GIB // 2),
        ("1,50GiB", 3 * GIB // 2),
        ("640 MB", 640 * MIB),
        ("1610612736 bytes", 3 * GIB // 2),
        ("1,610,612,736 bytes", 3 * GIB // 2),
        ("1.\n50 GiB", 3 * GIB // 2),
        ("15", None),
        ("9" * 40 + " GiB", None),
    ],
)
def test_sizes_are_read_as_they_are_written(size, expected):
    figures = explain(f"CUDA out of memory. Tried to allocate {size}")["figures"]
    assert figures["requested_bytes"] == expected


def test_a_common_assert_is_put_into_words():
    first = best(
        "Loss.cu:250: nll_loss: block: [0,0,0], thread: [3,0,0] Assertion `t >= 0 && t < "
        "n_classes` failed.\nRuntimeError: CUDA error: device-side assert triggered\n"
    )
    assert "a class label is out of range" in first["why"] and "ignore_index" in first["fix"]
