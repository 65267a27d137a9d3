"""The trace file: what it keeps, its bound, and what the reader makes of a bad one."""

import json
import random
import re
import shutil
import signal
import stat
import struct

import pytest
from harmless import HEADER_BYTES, PROGRAMS, records, seal
from harness import CUWHY, ROOT, cuwhy, execute, finish, read_report


@pytest.fixture
def trace(sim):
    return sim.run("own_pool").trace


def test_it_is_private_and_follows_the_written_format(trace):
    data = trace.read_bytes()
    assert stat.S_IMODE(trace.stat().st_mode) == 0o600
    assert data[:HEADER_BYTES] == b"\x89CUWHY\r\n" + struct.pack("<4I", 1, HEADER_BYTES, 0, 0)
    resealed = b"".join(seal(kind, data[at + 8 : at + size]) for at, kind, size in records(data))
    assert resealed == data[HEADER_BYTES:]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"Traceback (most recent call last):\n" * 9, "not a cuwhy trace"),
        (b"\x89CUWHY\r\n\x01", "cut short"),
        (b"\x89CUWHY\r\n" + struct.pack("<4I", 2, 24, 0, 0), "newer"),
        (b"\x89CUWHY\r\n" + struct.pack("<4I", 1, 24, 4, 0), "newer"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_file_that_is_no_trace_gets_an_error_and_status_2(tmp_path, content, words, flags):
    path = tmp_path / "x.cuwhy"
    if content is not None:
        path.write_bytes(content)
    done = cuwhy("report", *flags, path)
    assert (done.returncode, done.stdout) == (2, "")
    assert str(path) in done.stderr and words in done.stderr


def test_a_trace_cut_anywhere_is_read_that_far_and_marked(trace, tmp_path):
    data = trace.read_bytes()
    incident_ends = [at + size for at, kind, size in records(data) if kind == 6]
    boundaries = [at for at, _, _ in records(data)]
    cuts = boundaries + random.Random(1).sample(range(HEADER_BYTES, len(data)), 60)
    cut = tmp_path / "cut.cuwhy"
    for length in cuts:
        cut.write_bytes(data[:length])
        (process,) = read_report(cut)["processes"]
        assert not process["complete"]
        assert len(process["incidents"]) == sum(end <= length for end in incident_ends)
    assert "cut short" in cuwhy("report", cut).stdout


def test_a_flipped_bit_costs_one_record_and_is_reported(trace, tmp_path):
    data = trace.read_bytes()
    flipped = tmp_path / "flipped.cuwhy"
    dice = random.Random(2)
    for at, _, size in list(records(data))[:-1]:
        damaged = bytearray(data)
        damaged[at + dice.randrange(size)] ^= 1 << dice.randrange(8)
        flipped.write_bytes(damaged)
        (process,) = read_report(flipped)["processes"]
        assert (process["damaged_bytes"], process["complete"]) == (size, True)
    assert "damaged bytes were skipped" in cuwhy("report", flipped).stdout


def test_every_cut_and_20000_flips_are_told_exactly(trace):
    done = execute([PROGRAMS / "damage", trace, 20000])
    assert (done.returncode, done.stdout) == (0, f"{trace.stat().st_size} cuts, 20000 flips\n")


def test_a_hole_of_zeros_costs_only_what_it_covers(trace):
    data = trace.read_bytes()
    at, _, size = list(records(data))[2]
    trace.write_bytes(data[:at] + bytes(size) + data[at + size :])
    (process,) = read_report(trace)["processes"]
    assert (process["damaged_bytes"], process["complete"]) == (size, True)


def test_a_trace_that_is_being_written_shows_no_damage(sim):
    command = ["sh", "-c", 'echo ready; exec "$@"', "-", *sim.command(["churn", 10**9, 1])]
    with sim.started(*command, shim=True, CUWHY_LOG="none", CUWHY_MAX_TRACE="2MiB") as child:
        while not list(child.folder.glob("*.cuwhy")):
            assert child.poll() is None
        for _ in range(20):
            assert read_report(child.folder)["processes"][0]["damaged_bytes"] == 0


def as_words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def block(device, stack):
    return seal(4, as_words(1, 1, 0, 0) + struct.pack("<I4B", stack, device, 1, 0, 0))


HUGE_VARINT = b"\xff" * 9 + b"\x01"
HOSTILE = {
    "longest records": lambda: seal(6, bytes(32768))[:8] * 250_000,
    "beyond the longest": lambda: struct.pack("<BBHI", 6, 0xA5 ^ 6, 0xFFFF, 0) * 250_000,
    "field lengths": lambda: b"".join(
        seal(kind, as_words(1)[: 8 * (kind == 6)] + bytes([tag << 1 | 1]) + HUGE_VARINT)
        for kind in range(1, 32)
        for tag in range(1, 32)
    ),
    "endless list": lambda: seal(1, b"\x11\x00" * 16384) * 60,
    "highest IDs": lambda: (
        b"".join(seal(kind, b"\xfe" * 56) for kind in range(1, 32))
        + seal(3, as_words(2**32 - 1, 1))
        + block(0, 2**32 - 1)
    ),
    "falling IDs": lambda: b"".join(seal(7, as_words(40000 - i, *[1] * 6)) for i in range(40000)),
    "stacks on every device": lambda: (
        b"".join(seal(3, as_words(i + 1, 1)) for i in range(40000))
        + b"".join(block(device, 40000) for device in range(256))
    ),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_no_length_or_id_makes_the_reader_take_more_than_the_size_warrants(trace, name):
    """Each file has at most 2 MB. The limits end a reader that would go on."""
    trace.write_bytes(trace.read_bytes()[:HEADER_BYTES] + HOSTILE[name]())
    limited = ["bash", "-c", 'ulimit -d 65536 -t 10 && exec "$@"', "-", CUWHY, "report", trace]
    for flags in ([], ["--json"]):
        done = execute([*limited, *flags])
        assert done.returncode == 0, done.stderr


def test_records_and_fields_of_a_later_release_are_skipped(trace, tmp_path):
    data = trace.read_bytes()
    unknown_fields = bytes([0xC8, 1, 7, 0xCB, 1, 2]) + b"hi"  # tags 100 and 101
    newer = data[:20] + struct.pack("<I", 1) + seal(200, b"new")
    for at, kind, size in records(data):
        payload = data[at + 8 : at + size]
        newer += seal(kind, payload[:8] + unknown_fields + payload[8:] if kind == 6 else payload)
    before = read_report(trace)
    trace.write_bytes(newer)
    assert read_report(trace) == before


@pytest.mark.parametrize(
    ("rounds", "live", "threads"), [(20000, 50, 1), (2000, 20, 8), (3000, 900, 1)]
)
def test_totals_stay_exact_within_the_bound(sim, rounds, live, threads):
    run = sim.run("churn", rounds, live, threads, CUWHY_MAX_TRACE="128KiB")
    assert run.trace.stat().st_size <= 128 * 1024
    assert list(run.folder.iterdir()) == [run.trace]
    (device,) = run.process["devices"]
    assert device["allocations"] == (rounds + live) * threads
    assert device["live_bytes"] == device["peak_bytes"] == live * threads * 4096
    assert sum(each["count"] for each in run.incidents) == (rounds + live) // 1000 * threads
    assert run.process["complete"]
    assert "kept only as totals, which" in run.text
    assert ("smallest live allocations" in run.text) == (live == 900)


def test_sigkill_loses_no_call_that_had_returned(sim):
    with sim.started("request_too_large", "wait", shim=True) as child:
        child.send_signal(signal.SIGKILL)
        run = finish(child)
    assert not run.process["complete"]
    assert run.report["verdict"]["cause"] == "request-too-large"


def test_without_a_place_for_the_trace_failures_are_still_explained(sim):
    run = sim.run("own_pool", CUWHY_DIR="/proc/none")
    assert run.out == sim.run("own_pool", shim=False).out
    assert run.err.count("can't write") == 1
    assert "[own-pool]" in run.err and "cuwhy report" not in run.err


def test_a_changed_binary_gives_offsets_and_never_a_wrong_name(sim, tmp_path):
    program = tmp_path / "program"
    shutil.copy(sim.command(["request_too_large"])[0], program)
    run = sim.run(program)
    assert read_report(run.trace)["processes"][0]["incidents"][0]["stack"][0].startswith("main at")
    shutil.copy(sim.command(["own_pool"])[0], program)
    report = read_report(run.trace)
    assert re.fullmatch(r"program\+0x\w+", report["processes"][0]["incidents"][0]["stack"][0])
    assert report["verdict"]["cause"] == "request-too-large"


def test_a_trace_of_format_1_from_a_real_gpu_opens_whole():
    """Its UUIDs and local paths were overwritten, and its records sealed again."""
    report = read_report(ROOT / "tests/cli/traces/format-1.cuwhy")
    (process,) = report["processes"]
    assert (process["complete"], process["damaged_bytes"]) == (True, 0)
    assert report["verdict"]["cause"] == "other-process"
    assert [each["call"] for each in process["incidents"]] == ["cublasCreate", "cudnnCreate"]
    assert process["incidents"][0]["device"]["name"].startswith("NVIDIA H")


def test_a_trace_of_format_1_keeps_its_python_lines_estimates_and_samples():
    """From the simulated GPU. Its cgroup's name was overwritten, and its records sealed again."""
    (process,) = read_report(ROOT / "tests/cli/traces/format-1-python.cuwhy")["processes"]
    (device,) = process["devices"]
    assert (device["peak_bytes"], device["allocations"]) == (7281311744, 527)
    sites = [site for site in device["at_peak"]["sites"] if site["line"]]
    assert [(site["line"]["text"], site["estimate"]) for site in sites] == [
        ("train.py:4 in keep", False),
        ("train.py:6 in <module>", True),
    ]
    assert sites[0]["bytes"] == 27 * 256 << 20
    assert 589299712 in device["timeline"]["card_used_bytes"]


def test_a_trace_of_every_format_version_is_kept_and_opens_whole(trace):
    def version(path):
        return struct.unpack_from("<I", path.read_bytes(), 8)[0]

    kept = list((ROOT / "tests/cli/traces").glob("*.cuwhy"))
    assert {version(path) for path in kept} == set(range(1, version(trace) + 1))
    for process in read_report(*kept)["processes"]:
        assert (process["complete"], process["damaged_bytes"]) == (True, 0)


def test_every_tag_is_in_the_written_format():
    source = "".join(path.read_text() for path in (ROOT / "lib/format").glob("*.c"))
    tables = dict(re.findall(r"field (\w+)_fields\[\] = \{(.*?)\{0\}", source, re.S))
    written = json.loads((ROOT / "docs/trace-tags.json").read_text())
    assert written.keys() == tables.keys()
    for group, tags in written.items():
        found = re.findall(r"\((\d+), (\w+)", tables[group])
        assert [(str(number), name) for number, name, _ in tags] == found
        assert {kind.removeprefix("each ") for _, _, kind in tags} <= {"number", "text", *written}
