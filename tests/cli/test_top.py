"""What cuwhy top prints, and which traces it takes. test_top_terminal.py has the screen."""

import os
import re
import signal
import subprocess
import time
import unicodedata

import pytest
from cluster import wait_until
from crafted import ACTIVATIONS, OTHER, WEIGHTS
from harness import GIB, MIB, clean_environment, cuwhy
from imitation import marked_line
from live_jobs import SCRIPT, LiveTrace, training
from viewers.pools import absurd_run, leaking_run


def top(*paths, **variables):
    done = cuwhy("top", *paths, env={**clean_environment(), "COLUMNS": "80", **variables})
    assert (done.returncode, done.stderr) == (0, "")
    print(done.stdout)
    return done.stdout


def row(text, words):
    (found,) = [line for line in text.splitlines() if words in line]
    return found


def width_of(line):
    return sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in line)


def test_a_running_job_is_shown_by_gpu_role_and_line_and_is_left_alone(sim, tmp_path):
    with training(sim, tmp_path) as job:
        job.stdout.readline()
        wait_until(lambda: "optimizer" in top(tmp_path), "the tensors of a whole step")
        text = top(tmp_path)
    assert job.returncode == 0
    assert text.startswith("cuwhy top: 1 job running\n")
    assert f"{job.pid}: " in row(text, "0 Simulated GPU")
    assert "256 MiB" in row(text, " weights")
    assert f"train.py:{marked_line('weights', SCRIPT)} in build (8 tensors)" in text
    text = top(tmp_path)
    assert text.startswith("cuwhy top: no job running, 1 ended\n")
    assert f" {job.pid} " in row(text, "finished")
    assert "HELD BY" not in text


def test_a_killed_process_no_longer_holds_its_gpu(sim):
    with sim.started("holder", 100, shim=True) as child:
        assert f"{child.pid}: " in top(child.folder)
        child.send_signal(signal.SIGKILL)
        child.wait()
        text = top(child.folder)
    assert "HELD BY" not in text
    assert "ended without exiting" in text


def test_a_stopped_process_is_not_shown_at_work(sim, tmp_path):
    with training(sim, tmp_path) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, child.pid, os.WSTOPPED)
            text = top(tmp_path)
        finally:
            child.send_signal(signal.SIGCONT)
        assert f" {child.pid} " in row(text, "stopped by a signal")
        assert "stopped" not in top(tmp_path)


def test_a_narrow_window_gives_up_the_charts_and_keeps_the_names(sim, tmp_path):
    with training(sim, tmp_path) as child:
        child.stdout.readline()
        wait_until(lambda: "optimizer" in top(tmp_path), "the tensors of a whole step")
        text = top(tmp_path, COLUMNS="40")
    assert (
        "256 MiB weights" in text and f"train.py:{marked_line('weights', SCRIPT)} in build" in text
    )


def test_a_trace_that_lacks_its_process_is_no_job(tmp_path):
    whole = LiveTrace().save_in(tmp_path).read_bytes()
    (tmp_path / "100.cuwhy").write_bytes(whole[: whole.index(b"elsewhere")])
    text = top(tmp_path, COLUMNS="400")
    assert "no job running" in text and "doesn't say whose it is" in row(text, "100.cuwhy")


def test_a_gpu_lists_its_holders_and_what_has_no_trace(sim):
    """Each holder leaves so many MiB free."""
    with (
        sim.started("holder", 5000),
        sim.started("holder", 4000, shim=True) as small,
        sim.started("holder", 1000, shim=True) as large,
    ):
        text = top(small.folder, large.folder, COLUMNS="200")
    figures = rf"([\d.]+)/([\d.]+) GiB {large.pid}: (\S+) GiB, {small.pid}: (\d+) MiB, other: (\S+)"
    used, total, large_gib, small_mib, other = map(float, re.search(figures, text).groups())
    assert total - used == pytest.approx(1000 / 1024, abs=0.1)
    assert large_gib + small_mib / 1024 + other == pytest.approx(used, abs=0.1)
    assert small_mib == pytest.approx(1000 - 530, abs=4)  # less its context


def test_a_pretended_card_is_called_so_and_a_warning_for_a_leak_is_shown(sim, tmp_path):
    options = ["--leak", 64, "--pause", 0, "--steps", 20, "--layers", 1]
    with training(sim, tmp_path, *options, CUWHY_GPU_MEMORY="3GiB") as child:
        child.stdout.readline()
        wait_until(lambda: "warned" in top(tmp_path), "the warning")
        text = top(tmp_path, COLUMNS="200")
        metrics = cuwhy("export", "--format", "prometheus", tmp_path).stdout
    assert "/7.4 GiB" in text and "of a pretended 3 GiB" in row(text, "MEMORY")
    assert f"train.py:{marked_line('kept', SCRIPT)} in evaluate keeps 64 MiB" in row(text, "warned")
    assert int(row(metrics, "cuwhy_gpu_total_bytes{").split()[-1]) > 7 * GIB


def test_gpus_go_by_the_nodes_numbers_or_else_by_uuid(tmp_path):
    for pid, (uuid, visible) in enumerate([("aaaa", "5,2"), ("bbbb", None), ("cccc", None)], 1):
        variables = [f"CUDA_VISIBLE_DEVICES={visible}"] if visible else []
        LiveTrace(pid, uuid=f"GPU-{uuid}0000", variables=variables).save_in(tmp_path)
    assert re.findall(r"^(\w+) Crafted GPU", top(tmp_path), re.M) == ["bbbb", "cccc", "5"]


def test_only_what_keeps_growing_gets_a_pace(tmp_path):
    """Line 58 keeps 1 MiB a second. Activations swing, and the weights have one late jump."""
    trace = LiveTrace(age_s=600)
    load, keep, forward = [trace.tensor_stack(("/w/train.py", "main", n)) for n in (12, 58, 44)]
    trace.allocate(8 * GIB, trace.stack())
    for second in range(1, 601):
        trace.now_ns = second * 10**9
        tensors = [(load, WEIGHTS, (2 if second > 550 else 1) * GIB, 9)]
        tensors += [(keep, OTHER, second * MIB, second)]
        tensors += [(forward, ACTIVATIONS, second % 7 * second * MIB + 512, 7)]
        trace.pool_sample(tensors, 8 * GIB)
    trace.pool(tensors, 8 * GIB)
    text = top(trace.save_in(tmp_path))
    for name in ("other tensors", "train.py:58 in main (600 tensors)"):
        assert re.search(r"600 MiB [_.]\S{10}# +\+60 MiB/min  ", row(text, name))
    for name in ("weights", "activations", "train.py:12", "train.py:44"):
        assert "/min" not in row(text, name)


def test_a_failed_job_has_its_verdict_and_its_incidents(tmp_path):
    text = top(leaking_run(tmp_path))
    assert "train.py:58" in row(text, "  verdict ")
    assert "memory-leak, failed" in row(text, "  incident ")
    assert "60 GiB" in row(text, "train.py:58 in main (10 tensors)")


def test_a_refusal_that_a_job_runs_on_from_is_an_incident_and_no_verdict(tmp_path):
    trace = LiveTrace(rank=3)
    trace.allocate(79 * GIB, trace.stack())
    trace.refusal(trace.stack(("/w/a.py", "f", 7)), 79 * GIB)
    text = top(trace.save_in(tmp_path), COLUMNS="200")
    assert "in rank 3: a.py:7 in f" in row(text, "  incident ")
    assert "verdict" not in text


def test_each_rank_says_what_it_is_doing(tmp_path):
    states = [(0, 0), (1, 0), (2, 0), (2, 1)]
    for rank, (state, is_overdue) in enumerate(states):
        trace = LiveTrace(100 + rank, rank)
        trace.watch(state, lasted_s=20, is_overdue=is_overdue)
        trace.thread(f"train.py:{rank} in step")
        trace.save_in(tmp_path)
    text = top(tmp_path, COLUMNS="200")
    assert "1 job running (1 hung)" in text
    now = [row(text, f" {100 + rank}  ") for rank in range(4)]
    assert [f"train.py:{rank} in step" in now[rank] for rank in range(4)] == [True] * 4
    assert ["20 s" in each for each in now] == [False, True, True, True]
    assert [each.endswith(", running") for each in now] == [False, True, True, True]
    assert ["hung" in each for each in now] == [False, False, False, True]


def test_a_hang_under_the_shim_is_shown_and_counted_while_it_lasts(sim, tmp_path):
    env = sim.environment(tmp_path, {"CUWHY_HANG": "1s", "CUWHY_LOG": "none"})
    with subprocess.Popen(sim.command(["late_fault", "spin"]), env=env) as child:
        try:
            wait_until(lambda: "(1 hung)" in cuwhy("top", tmp_path).stdout, "the hang")
            text = top(tmp_path, COLUMNS="200")
            metrics = cuwhy("export", "--format", "prometheus", tmp_path).stdout
        finally:
            child.kill()
    assert "[kernel-hang]" in row(text, "  verdict ")
    assert f" {child.pid} " in row(text, "hung, in one kernel for ")
    assert "cuwhy_hung_processes 1\n" in metrics
    assert 'cuwhy_verdicts{cause="kernel-hang"} 1\n' in metrics


def save_run(folder, name, silent_s, has_exited):
    trace = LiveTrace(run=name, command=f"job-{name}", age_s=silent_s + 1)
    if has_exited:
        trace.exit(0)
    path = trace.save(folder / f"{name}.cuwhy")
    os.utime(path, (time.time() - silent_s,) * 2)
    return path


def test_it_shows_what_runs_and_the_last_few_that_ended_or_else_the_latest(tmp_path):
    def shown(*paths):
        return re.findall(r"^job-(\w+)  (up|ended)", top(*paths), re.M)

    oldest = save_run(tmp_path, "oldest", 9000, has_exited=True)
    save_run(tmp_path, "silent", 5000, has_exited=False)
    assert shown(tmp_path) == [("silent", "ended")]
    save_run(tmp_path, "running", 100, has_exited=False)
    assert shown(tmp_path) == [("running", "up")]
    assert shown(tmp_path, oldest) == [("running", "up"), ("oldest", "ended")]
    for number in range(6):
        save_run(tmp_path, f"short{number}", 10 + number, has_exited=True)
    assert shown(tmp_path) == [("running", "up"), *((f"short{n}", "ended") for n in range(4))]


def test_a_trace_that_is_reached_twice_counts_once(tmp_path):
    trace = LiveTrace()
    trace.allocate(GIB)
    path = trace.save_in(tmp_path)
    assert " 1.0/80.0 GiB" in top(tmp_path, f"{tmp_path}/.", path)


@pytest.mark.parametrize(("columns", "locale"), [(80, "C"), (80, "C.UTF-8"), (40, "C.UTF-8")])
def test_any_names_and_figures_stay_text_and_fit(tmp_path, columns, locale):
    name = "訓練\033[2J\n\u202e" * 12
    trace = LiveTrace(rank=10**15, command=name.encode() + b"\xff", host=name[:20], uuid=name[:9])
    trace.allocate(GIB, trace.stack((f"/w/{name}.py", name, 1)))
    trace.watch(2**63, 2**30, 1)
    trace.thread(name)
    trace.save_in(tmp_path)
    text = top(tmp_path, absurd_run(tmp_path), COLUMNS=str(columns), LC_ALL=locale)
    assert "訓練?[2J??" in text
    assert all(line.isprintable() and width_of(line) <= columns for line in text.split("\n"))


def test_an_empty_folder_is_no_error_and_a_bad_file_in_it_is_named(tmp_path):
    assert "No trace in" in top(CUWHY_DIR=str(tmp_path))
    (tmp_path / "bad.cuwhy").write_text("words")
    assert "bad.cuwhy: this is not a cuwhy trace" in top("--once", tmp_path, COLUMNS="300")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "cuwhy-traces: No such file"),
        (["missing"], "missing: No such file"),
        (["text"], "text: this is not a cuwhy trace"),
        (["pipe"], "pipe: it is no regular file"),
        (["--twice"], "--twice is not understood"),
    ],
)
def test_bad_input_gets_a_clear_error(tmp_path, words, complaint):
    (tmp_path / "text").write_text("words")
    os.mkfifo(tmp_path / "pipe")
    done = cuwhy("top", *words, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
