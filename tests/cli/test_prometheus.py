"""cuwhy export --format prometheus."""

import os
import re
import struct
import subprocess
import time

import pytest
from cluster import require
from crafted import CUBLAS, OTHER, WEIGHTS
from harness import CUWHY, GIB, MIB, cuwhy, execute
from live_jobs import LiveTrace
from viewers.pools import absurd_run, leaking_run


def export(*paths):
    done = cuwhy("export", "--format", "prometheus", *paths)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def metrics(*paths):
    pairs = re.findall(r"^cuwhy_(.*) (\d+)$", export(*paths), re.M)
    assert len(pairs) == len(dict(pairs))
    return {series: int(value) for series, value in pairs}


def save_job(folder, pid, uuid="GPU-1", hangs=False):
    trace = LiveTrace(pid, run=f"run-{pid}", command=f"job-{pid}", uuid=uuid)
    stack = trace.tensor_stack(("/w/train.py", "main", pid))
    trace.allocate(8 * GIB)
    trace.allocate(32 * MIB, owner=CUBLAS)
    trace.sample(8 * GIB + 32 * MIB, used=20 * GIB)
    trace.pool([(stack, WEIGHTS, 5 * GIB, 1), (stack, OTHER, GIB, 1)], 8 * GIB)
    trace.watch(2 if hangs else 0, lasted_s=400, is_overdue=hangs)
    trace.save_in(folder)
    return trace


def test_memory_is_summed_by_gpu_owner_and_role(tmp_path):
    save_job(tmp_path, 1)
    save_job(tmp_path, 2)
    ended = save_job(tmp_path, 3)
    ended.exit(0)
    ended.save_in(tmp_path)
    pool = 'gpu="GPU-1",owner="pytorch"'
    expected = {
        'gpu_total_bytes{gpu="GPU-1"}': 80 * GIB,
        'gpu_other_bytes{gpu="GPU-1"}': 4 * GIB - 64 * MIB,
        'memory_bytes{gpu="GPU-1",owner="cublas"}': 64 * MIB,
        f"memory_bytes{{{pool}}}": 16 * GIB,
        f"memory_peak_bytes{{{pool}}}": 8 * GIB,
        f'pool_bytes{{{pool},role="weights"}}': 10 * GIB,
        f'pool_bytes{{{pool},role="other"}}': 2 * GIB,
        f'pool_bytes{{{pool},role="activations"}}': 0,
        f'pool_bytes{{{pool},role="free"}}': 4 * GIB,
        f'pool_peak_bytes{{{pool},role="weights"}}': 5 * GIB,
        'jobs{state="running"}': 2,
        'jobs{state="ended"}': 1,
        "processes": 2,
        "hung_processes": 0,
        "standstill_seconds": 0,
    }
    found = metrics(tmp_path)
    assert {series: found.get(series) for series in expected} == expected


def test_incidents_and_verdicts_are_counted_by_cause(sim):
    run = sim.run("leak", "memory")
    run.assert_verdict("memory-leak")
    found = metrics(run.folder)
    count = sum(each["count"] for each in run.incidents)
    assert found['incidents{cause="memory-leak",outcome="failed"}'] == count
    assert found['verdicts{cause="memory-leak"}'] == 1


def test_each_failure_of_an_incident_counts_under_its_own_outcome(tmp_path):
    trace = LiveTrace()
    trace.refusal(trace.stack(), 79 * GIB)
    trace.add(7, struct.pack("<7Q", 1, 10, 6, 3, *[trace.now_ns] * 3))
    found = re.findall(r'outcome="(\w+)"} (\d+)', export(trace.save_in(tmp_path)))
    assert dict(found) == {"failed": "1", "handled": "6", "recovered": "3"}


def test_a_hang_counts_while_its_process_runs(tmp_path):
    trace = save_job(tmp_path, 1, hangs=True)
    save_job(tmp_path, 2)
    found = metrics(tmp_path)
    assert (found["hung_processes"], found["standstill_seconds"]) == (1, 400)
    trace.exit(1)
    trace.save_in(tmp_path)
    found = metrics(tmp_path)
    assert (found["hung_processes"], found["standstill_seconds"]) == (0, 0)


def test_more_jobs_make_no_more_series(tmp_path):
    save_job(tmp_path, 1)
    first = metrics(tmp_path)
    for pid in range(2, 20):
        save_job(tmp_path, pid)
    assert metrics(tmp_path).keys() == first.keys()


def test_gpus_beyond_the_limit_share_one_label(tmp_path):
    for pid in range(17):
        trace = LiveTrace(pid)
        for ordinal in range(64):
            trace.add(12, {1: ordinal, 3: f"GPU-{pid}-{ordinal}", 4: GIB})
        trace.save_in(tmp_path)
    totals = {key: value for key, value in metrics(tmp_path).items() if "gpu_total" in key}
    assert len(totals) == 1025
    assert totals['gpu_total_bytes{gpu="other"}'] == 64 * GIB


def test_an_empty_folder_gives_zeros(tmp_path):
    found = metrics(tmp_path)
    assert "hung_processes" in found
    assert set(found.values()) == {0}


def test_a_job_that_ended_long_ago_keeps_no_alert_firing(tmp_path):
    trace = LiveTrace(age_s=3601)
    trace.exit(1)
    path = trace.save_in(tmp_path)
    os.utime(path, (time.time() - 3600,) * 2)
    assert set(metrics(tmp_path).values()) == {0}
    assert metrics(path)['jobs{state="ended"}'] == 1


def test_promtool_accepts_it_whatever_the_traces_hold(tmp_path):
    require("promtool")
    save_job(tmp_path, 1, hangs=True)
    save_job(tmp_path, 2, uuid=b'a"b\\c\nd}\xff')
    (tmp_path / "bad.cuwhy").write_text("words")
    text = export(tmp_path, leaking_run(tmp_path))
    assert text.count("# TYPE") == 13
    assert "cuwhy_unreadable_traces 1\n" in text
    for each in (text, export(absurd_run(tmp_path))):
        done = execute(["promtool", "check", "metrics"], input=each)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(("limit", "path"), [("1", "traces"), ("unlimited", "missing")])
def test_the_file_is_replaced_whole_or_not_at_all(tmp_path, limit, path):
    save_job(tmp_path / "traces", 1)
    file = tmp_path / "cuwhy.prom"
    assert export("-o", file, tmp_path / "traces") == ""
    before = file.read_text()
    save_job(tmp_path / "traces", 2)
    script = f"ulimit -f {limit}; exec {CUWHY} export -f prometheus -o {file} {path}"
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 2
    assert file.read_text() == before
    assert {each.name for each in tmp_path.iterdir()} == {"traces", "cuwhy.prom"}
