"""PyTorch's ranks under the real torchrun, on a real GPU."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, needs
from staged import marked, place, supervise, words_of

SCRIPT = ROOT / "tests/scenarios/frameworks/torch_ranks.py"
COLLECTIVES = "torch_collectives.py"
# Long enough for NCCL to start in many jobs at once.
HANG = ["--hang", "12s", "--hang-exit"]


@needs("torch")
def test_the_rank_that_filled_the_card_is_named_when_its_sibling_fails(gpu):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    meeting = ["--master-addr=127.0.0.1", "--master-port=29517"]
    run = gpu.run(*torchrun, *meeting, SCRIPT, runner=True, timeout=180, GLOO_SOCKET_IFNAME="lo")
    print(run.text)
    run.assert_verdict("sibling-process")
    (whole,) = run.report["runs"]
    verdict, job = whole["verdict"], whole["job"]
    assert (verdict["rank"], verdict["holder"]["rank"]) == (1, 0)
    assert (job["launcher"], job["size"], job["first"]["rank"]) == ("torchrun", 2, 1)
    head = run.text.split("\n\n")[0]
    assert "holder  rank 0 " in head and "first   rank 1 " in head
    assert "in take_all_but" in head
    assert "out of GPU memory in rank 1 " in run.err.splitlines()[-1]


def run_ranks(gpu, way, flags, name="ranks", **options):
    """Each job meets at a free port that the kernel picks, as jobs run side by side."""
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    script = SCRIPT.with_name(COLLECTIVES)
    return supervise(gpu, name, flags, *torchrun, *meeting, script, way, **options)


@needs("torch")
@pytest.mark.shares_gpu
def test_healthy_ddp_and_fsdp_give_the_same_weights_and_no_message(gpu):
    def weights_with(marks):
        flags = marks and ["--marks", marks, "--hang", "20s"]
        run = run_ranks(gpu, "healthy", flags, marks, timeout_s=110)
        assert run.status == 0
        if marks:
            run.assert_finished()
            assert "cuwhy:" not in run.err
        return sorted(re.findall(r"^(?:ddp|fsdp) .*", run.out, re.M))

    gpu.take_turn()
    with ThreadPoolExecutor() as threads:
        alone, some, every = threads.map(weights_with, [None, "some", "all"])
    assert len(alone) == 4
    assert alone == some == every


@needs("torch")
@pytest.mark.shares_gpu
@pytest.mark.parametrize(
    ("way", "cause"),
    [
        ("loader", "rank-stalled"),
        ("skips_last", "rank-stalled"),
        ("raises", "program-error"),
        ("segfaults", "crash"),
        ("outgrows", "request-too-large"),
        ("killed", "stopped"),
    ],
)
def test_the_rank_that_the_other_waits_for_is_named_with_its_line(gpu, way, cause):
    run = run_ranks(gpu, way, HANG if cause == "rank-stalled" else [])
    run.assert_verdict(cause)
    verdict = run.report["verdict"]
    assert verdict["rank"] == 1
    assert place(verdict["line"]) == (None if way == "killed" else marked(COLLECTIVES, way))


@needs("torch")
@pytest.mark.shares_gpu
@pytest.mark.parametrize("marks", [["size"], ["skips", "gradients"]], ids=["size", "skips"])
def test_ranks_in_different_collectives_are_shown_with_their_lines(gpu, marks):
    """NCCL may hang or fail. Of two ranks neither is the majority, so either may be named."""
    run = run_ranks(gpu, marks[0], HANG)
    run.assert_verdict("collective-mismatch")
    verdict = run.report["verdict"]
    lines = [marked(COLLECTIVES, mark) for mark in marks]
    assert place(verdict["line"]) in lines
    assert all(line in words_of(verdict) for line in lines)
