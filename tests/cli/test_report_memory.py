"""The report's timeline and sites, on crafted traces whose answers are known."""

import json
import os
import pty
import random
import re
import select
import shutil
import struct
import subprocess

import pytest
from crafted import CUBLAS, POOL, POOLED, PYTORCH, TORCH, Trace, opening
from harness import CUWHY, GIB, MIB, ROOT, TIMEOUT_S, cuwhy, execute, read_report

LINEAR = (f"{TORCH}/nn/modules/linear.py", "forward", 134)
CALL = (f"{TORCH}/nn/modules/module.py", "_call_impl", 1790)
FORWARD = ("/job/train.py", "forward", 41)
STEP = ("/job/train.py", "step", 77)
EVALUATE = ("/job/train.py", "evaluate", 90)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "crafted.cuwhy"


def device_of(path):
    return read_report(path)["processes"][0]["devices"][0]


def text_of(*arguments, columns=1000):
    done = cuwhy("report", *arguments, env={"COLUMNS": str(columns)} if columns else {})
    print(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def table(held):
    return [(site["line"] and site["line"]["text"], site["bytes"]) for site in held["sites"]]


def leaky(forward=FORWARD, steps=70):
    trace = Trace()
    paths = [trace.stack(LINEAR, CALL, forward, CALL, caller) for caller in (STEP, EVALUATE)]
    trace.allocate(4 * GIB, trace.stack(("/job/model.py", "build", 12)))
    for step in range(steps):
        trace.allocate(GIB, paths[step % 5 == 4])
        trace.sample((step + 5) * GIB, (step + 11) * GIB)
    trace.refusal(paths[0], (steps + 4) * GIB)
    trace.exit(1)
    return trace


def test_an_incident_with_no_id_is_left_out(path):
    trace = Trace()
    trace.refusal(trace.stack(FORWARD), 79 * GIB, incident=0)
    trace.exit(1)
    assert read_report(trace.save(path))["processes"][0]["incidents"] == []


def test_stacks_that_share_the_users_line_are_one_site(path):
    text = text_of(leaky().save(path))
    assert re.search(
        r"Held at the failure and at the peak, and never freed: 74 GiB\n"
        r" +70 GiB +95% +train.py:41 in forward \(PyTorch, 70 blocks\)\n"
        r" +56 GiB from train.py:77 in step\n +14 GiB from train.py:90 in evaluate\n"
        r" +4 GiB +5% +model.py:12 in build",
        text,
    )
    assert "at      train.py:41 in forward, through PyTorch (5 frames)\n" in text
    assert "linear.py" not in text
    assert "a line is the one that made its cache grow" in text
    assert "estimate" not in text
    assert "1 GiB, 70 times, PyTorch: train.py:41 in forward" in text
    assert "linear.py:134 in forward" in text_of("--all", path)


def test_python_frames_stand_where_the_interpreters_were(path):
    (incident,) = read_report(leaky().save(path))["processes"][0]["incidents"]
    assert incident["stack"] == [
        "libcudart.so.13+0x100",
        "libc10_cuda.so+0x200",
        "libtorch_python.so+0x300",
        "linear.py:134 in forward",
        "module.py:1790 in _call_impl",
        "train.py:41 in forward",
        "module.py:1790 in _call_impl",
        "train.py:77 in step",
    ]
    assert (incident["line"]["file"], incident["line"]["line"]) == ("/job/train.py", 41)


@pytest.mark.parametrize(
    ("lines", "lead", "is_framework"),
    [
        ([LINEAR, ("/env/site-packages/timm/vit.py", "f", 3), STEP], "train.py:77 in step", False),
        ([LINEAR, ("/env/site-packages/timm/vit.py", "f", 3), CALL], "vit.py:3 in f", False),
        ([LINEAR, CALL], "linear.py:134 in forward", True),
        ([], "libc10_cuda.so+0x200", True),
    ],
)
def test_the_line_nearest_to_the_user_leads(path, lines, lead, is_framework):
    trace = Trace()
    trace.allocate(GIB, trace.stack(*lines))
    line = device_of(trace.save(path))["at_end"]["sites"][0]["line"]
    assert (line["text"], line["framework"]) == (lead, is_framework)


def test_a_thread_without_python_is_told_and_a_few_pinned_bytes_take_one_line(path):
    trace = Trace()
    trace.allocate(GIB, trace.stack(FORWARD))
    trace.allocate(GIB, trace.stack())
    trace.event(4, (4, 0, 255, 7, PYTORCH, 0))
    text = text_of(trace.save(path))
    assert "libc10_cuda.so+0x200 (PyTorch, 1 block, no Python frames)" in text
    assert text.count("no Python frames") == 1
    assert "Pinned host memory: 4 B at its peak\n\nLibraries" in text


def test_the_peak_each_incident_and_the_end_match_a_plain_count(path):
    for seed in range(5):
        dice = random.Random(seed)
        trace = Trace()
        stacks = [trace.stack(("a.py", "f", line + 1)) for line in range(8)]
        live, peak, at_incidents = [], {}, []

        def count(live=live):
            sums = {}
            for size, stack, *_ in live:
                sums[f"a.py:{stack} in f"] = sums.get(f"a.py:{stack} in f", 0) + size
            return sums

        for step in range(3000):
            if live and dice.random() < 0.5:
                trace.free(live.pop(dice.randrange(len(live))))
            else:
                live.append(trace.allocate(dice.randrange(1, 99) * MIB, dice.choice(stacks)))
            peak = max(peak, count(), key=lambda sums: sum(sums.values()))
            if step % 700 == 699:
                at_incidents.append(count())
                trace.refusal(1, sum(count().values()), incident=len(at_incidents))
        (process,) = read_report(trace.save(path))["processes"]
        (device,) = process["devices"]
        assert dict(table(device["at_peak"])) == peak
        assert dict(table(device["at_end"])) == count()
        assert [dict(table(each["held"])) for each in process["incidents"]] == at_incidents
        assert max(device["timeline"]["bytes"]) == sum(peak.values())


def test_a_short_spike_survives_a_long_timeline_in_its_place(path):
    trace = Trace()
    for step in range(6400):
        trace.free(trace.allocate(GIB if step == 2050 else MIB))
    spans = device_of(trace.save(path))["timeline"]["bytes"]
    assert spans == [MIB] * 20 + [GIB] + [MIB] * 43


@pytest.mark.parametrize(
    ("reserve", "expected"),
    [
        (10, [(None, 6), ("train.py:41 in forward", 3), ("train.py:77 in step", 1)]),
        (2, [("train.py:41 in forward", 1.5), ("train.py:77 in step", 0.5)]),
    ],
)
def test_sampled_stacks_share_out_a_pool_and_are_marked(path, reserve, expected):
    trace = Trace()
    trace.allocate(reserve * GIB, kind=POOL)
    for line in FORWARD, FORWARD, FORWARD, STEP:
        trace.allocate(MIB, trace.stack(line), kind=POOLED, bits=30)
    held = device_of(trace.save(path))["at_end"]
    assert table(held) == [(line, size * GIB) for line, size in expected]
    assert held["bytes"] == reserve * GIB
    assert all(site["estimate"] and not site["cached"] for site in held["sites"])
    text = text_of(path)
    assert re.search(r"~[\d.]+ GiB +\d+% +train.py:41", text)
    assert "~ marks an estimate" in text


def test_before_a_checkpoint_samples_and_evidence_are_the_history(path):
    trace = Trace()
    forward, step = trace.stack(FORWARD), trace.stack(STEP)
    for size in range(1, 31):
        trace.sample(size * GIB, (size + 1) * GIB, high=(45 if size == 10 else size) * GIB)
    trace.refusal(forward, 50 * GIB, sites=[(forward, 40 * GIB)])
    peak_ns = trace.now_ns
    trace.sample(2 * GIB)
    owner = {1: PYTORCH, 2: 2 * GIB, 3: 50 * GIB, 4: 50 * GIB}
    trace.add(10, {1: 0, 2: 2 * GIB, 3: 50 * GIB, 4: peak_ns, 5: 9, 6: 1, 10: [owner]})
    trace.add(16, {1: 0, 2: forward, 3: PYTORCH, 4: 0, 5: 40 * GIB, 6: 0})
    trace.add(16, {1: 0, 2: step, 3: PYTORCH, 4: 2 * GIB, 5: 2 * GIB, 6: 1})
    trace.add(9, {1: trace.now_ns + 1, 2: 7, 3: 700})
    trace.now_ns = 62 * 10**6
    trace.allocate(GIB, step)
    trace.exit(1)
    (process,) = read_report(trace.save(path))["processes"]
    (device,) = process["devices"]
    held = process["incidents"][0]["held"]
    assert held["partial"]
    assert table(held) == [("train.py:41 in forward", 40 * GIB), (None, 10 * GIB)]
    assert [size // GIB for _, size in table(device["at_peak"])] == [40, 8, 2]
    assert table(device["at_end"]) == [("train.py:77 in step", 3 * GIB)]
    spans = device["timeline"]["bytes"]
    assert [spans[at] // GIB for at in (5, 10, 20, 31, 50, 63)] == [5, 45, 20, 50, 2, 3]
    assert (process["folded_allocations"], process["folded_bytes"]) == (7, 700)
    text = text_of(path)
    assert "around the failure are kept only" in text and "+~~~" in text


def test_the_chart_has_the_process_the_rest_of_the_card_the_failure_and_the_host(path):
    lines = text_of(leaky().save(path)).splitlines()
    top = next(at for at, line in enumerate(lines) if line.startswith("     80 GiB |"))
    rows = [line[13:].ljust(64) for line in lines[top : top + 6]]
    heights = [column.count("#") for column in zip(*rows, strict=True)]
    assert heights == sorted(heights) and (heights[0], heights[-1]) == (0, 5)
    assert all("." in row and "_" in row for row in rows[:5])
    assert lines[top + 6].endswith("--X")
    assert "up to 2 GiB resident, at least 100 GiB available" in lines[top + 11]


def awkward():
    nasty = b"\x1b[2J\n\xff\xe2\x80\xae" + "宽".encode() * 60
    trace = leaky(("/job/" + "f" * 300 + ".py", nasty, 41), steps=3)
    trace.parts[0] = opening(command=b"python " + nasty + b" --data /a/b" * 40 + b"x" * 200)
    trace.allocate(GIB, trace.stack(native=[(b"/lib/" + nasty, 16)]), owner=CUBLAS)
    return trace


def test_any_bytes_in_names_stay_text(path):
    awkward().save(path)
    for flags in [], ["--all"], ["--json"]:
        text = text_of(*flags, path)
        assert "?[2J??" in text
        assert text.replace("\n", "").isprintable()


def test_whole_reports_fit_80_columns(sim, tmp_path):
    folder = tmp_path / ("long-" * 20)
    awkward().save(folder / "awkward.cuwhy")
    shutil.copy(ROOT / "tests/cli/traces/format-1.cuwhy", folder)
    for words in ["leak", "handles"], ["device_assert"], ["conv_fails", "forward"], ["own_pool"]:
        shutil.copy(sim.run(*words).trace, folder)
    for rank in range(40):
        records = b"".join(leaky(steps=2).parts[1:])
        (folder / f"{rank}.cuwhy").write_bytes(opening(200 + rank, rank) + records)
    for flags, columns in ([], None), (["--all"], None), ([], 60):
        lines = text_of(*flags, folder, columns=columns).splitlines()
        widths = {line: len(line) + line.count("宽") for line in lines}
        assert [line for line in lines if widths[line] > (columns or 80)] == []


def test_a_trace_without_the_newer_records_has_sites_and_a_timeline(path):
    older = leaky()
    older.parts = [part for part in older.parts if part[0] not in (18, 19, 20)]
    device = device_of(older.save(path))
    assert table(device["at_peak"]) == [("libc10_cuda.so+0x200", 74 * GIB)]
    assert max(device["timeline"]["bytes"]) == 74 * GIB
    assert list(filter(None, device["timeline"]["card_used_bytes"])) == [80 * GIB - MIB]
    assert "GiB resident" not in text_of(path)


def test_a_diff_goes_by_python_lines_also_after_an_edit(tmp_path):
    def grown(*sizes_by_line):
        folders = [tmp_path / "good", tmp_path / "bad"]
        for folder, sizes in zip(folders, sizes_by_line, strict=True):
            trace = Trace()
            for line, size in sizes.items():
                trace.allocate(size * GIB, trace.stack(LINEAR, (f"{folder}/a.py", "f", line)))
            trace.save(folder / "crafted.cuwhy")
        changes = json.loads(cuwhy("diff", "--json", *folders).stdout)["changes"]
        sites = [each for each in changes if each["topic"] == "site"]
        return [(one["item"], one["good"], one["bad"], "moved" in one["remark"]) for one in sites]

    assert grown({5: 9, 7: 1}, {5: 9, 7: 3}) == [("a.py:7 in f", "1 GiB", "3 GiB", False)]
    assert grown({5: 9}, {5: 9, 6: 3}) == [("a.py:6 in f", None, "3 GiB", False)]
    assert grown({5: 9, 7: 1}, {6: 9, 8: 1}) == []
    assert grown({5: 1, 7: 1}, {6: 1, 8: 5}) == [("a.py:8 in f", "2 GiB", "6 GiB", True)]


def fits_in(mib, *arguments):
    limited = ["bash", "-c", f'ulimit -d {mib * 1024} && exec "$@" > /dev/null', "-"]
    return execute([*limited, CUWHY, "report", *arguments]).returncode == 0


def test_memory_follows_neither_events_nor_incidents_times_sites(path):
    trace = Trace()
    for line in range(3000):
        trace.allocate(MIB, trace.stack(native=[("/a.out", line)]))
    for incident in range(1, 1000):
        trace.allocate(MIB, 1)
        trace.refusal(1, 0, incident=incident)
    trace.free(trace.allocate(MIB))
    trace.parts += trace.parts[-2:] * 300_000
    assert fits_in(16, trace.save(path))
    assert not fits_in(1, path)


def test_ranks_share_their_stacks(tmp_path):
    trace = Trace()
    for line in range(200):
        trace.allocate(MIB, trace.stack(native=[("/a.out", line + at) for at in range(64)]))
    for rank in range(256):
        records = b"".join(trace.parts[1:])
        (tmp_path / f"{rank}.cuwhy").write_bytes(opening(100 + rank, rank) + records)
    assert fits_in(24, tmp_path) and fits_in(24, "--json", tmp_path)


def test_huge_figures_and_ids_cost_nothing(path):
    trace = leaky(steps=2)
    deep = trace.stack(*[FORWARD] * 8000, native=[("/a.out", 1)] * 4000)
    for incident in range(2, 40):
        trace.refusal(deep, GIB, incident=incident)
    trace.add(3, struct.pack("<2Q", 2**64 - 1, 2**64 - 1))
    trace.add(19, struct.pack("<Q2I", 2**64 - 1, 2**32 - 1, 7))
    for size in 2**64 - 1, 2**63 - 1, 2**62:
        trace.allocate(size, 2**32 - 1, owner=255)
        trace.allocate(size, 1, bits=31)
        trace.sample(size, size, size, size, size)
        trace.add(16, {1: 0, 2: size, 4: size, 5: size, 7: size})
    trace.add(9, {1: 2**64 - 1})
    assert fits_in(16, trace.save(path)) and fits_in(16, "--json", path)


def test_a_terminal_sees_progress_while_reading_is_slow_and_a_file_does_not(tmp_path):
    """The trace comes through a pipe, and ends once the progress has been seen."""
    trace = Trace()
    trace.free(trace.allocate(MIB))
    events = b"".join(trace.parts[1:]) * 1000
    ours, theirs = pty.openpty()
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with (tmp_path / "log").open("w") as log:
        command = [CUWHY, "report", "/dev/stdin"]
        children = [subprocess.Popen(command, stderr=err, **options) for err in (log, theirs)]
    for turn in range(TIMEOUT_S * 10):
        for child in children:
            child.stdin.write(events if turn else trace.parts[0])
        if select.select([ours], [], [], 0.1)[0]:
            break
    for child in children:
        child.communicate(events, timeout=TIMEOUT_S)
    os.write(theirs, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert re.fullmatch(rb"(cuwhy: reading trace 1, [\d.]+ .iB so far *\r)+ +\r\$", shown)
    assert (tmp_path / "log").read_text() == ""
