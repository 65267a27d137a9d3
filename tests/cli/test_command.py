"""cuwhy run and cuwhy report, and the settings, as users meet them."""

import json
import os
import pty
import signal
import subprocess

import pytest
from harness import BUILD, CUWHY, ROOT, cuwhy, execute, read_report


def run(sim, *words, **variables):
    return cuwhy("run", *words, env={**sim.env, **variables}, cwd=sim.folder, input="")


def scenario(sim, *words):
    return ["--", *sim.command(words)]


def on_terminal(command, **options):
    """What the command shows on a terminal."""
    ours, theirs = pty.openpty()
    subprocess.run(command, stdout=theirs, stderr=theirs, check=False, **options)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal:
        try:
            while chunk := terminal.read(65536):
                shown += chunk
        except OSError:
            pass
    return shown.decode()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["frobnicate"], "frobnicate"),
        (["report", "--jsno"], "--jsno"),
        (["run"], "no command"),
        (["run", "--dir"], "--dir"),
        (["run", "--max-trace", "lots", "true"], "--max-trace 'lots'"),
        (["run", "--wait", "soon", "true"], "--wait 'soon'"),
        (["run", "--keep", "some", "true"], "all or failed"),
        (["report"], "cuwhy-traces"),
    ],
)
def test_bad_usage_is_named_and_exits_2(tmp_path, words, named):
    done = cuwhy(*words, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert named in done.stderr


def test_a_bad_variable_stops_the_command_but_never_the_program(sim):
    assert "CUWHY_MAX_TRACE=lots" in run(sim, "true", CUWHY_MAX_TRACE="lots").stderr
    preloaded = sim.run("creates", CUWHY_MAX_TRACE="lots")
    assert (preloaded.status, preloaded.process["complete"]) == (0, True)
    assert "CUWHY_MAX_TRACE=lots is not a size" in preloaded.err


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["true"], 0),
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill $$"], -15),
        (["/no/such"], 127),
    ],
)
def test_run_ends_as_its_command_did_and_leaves_nothing_without_cuda(sim, words, status):
    assert run(sim, "--", *words).returncode == status
    # The listener for Xids has opened the simulated NVML, which keeps its state here.
    assert {path.name for path in sim.folder.iterdir()} <= {"cards"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_run_passes_signals_on(sim, number):
    script = f"trap 'exit 42' {int(number)}; echo ready; while :; do sleep 0.05; done"
    with sim.started(CUWHY, "run", "--", "sh", "-c", script) as child:
        child.send_signal(number)
        assert child.wait(60) == 42


def test_the_verdict_comes_last_and_once_also_after_an_abort(sim):
    for words in (["own_pool"], ["tensorflow_like", "b"]):
        lines = run(sim, *scenario(sim, *words)).stderr.splitlines()
        assert lines[-1].startswith("cuwhy: cublasCreate failed: ") and lines[-1].endswith(
            "[own-pool]"
        )
        assert lines.count(lines[-1]) == 1
    (process,) = json.loads(cuwhy("report", "--json", cwd=sim.folder).stdout)["processes"]
    assert (process["signal"], process["exit_status"]) == (signal.SIGABRT, None)


def test_a_run_that_exits_0_has_no_verdict(sim):
    done = run(sim, "sh", "-c", f"{sim.command(['own_pool'])[0]}; true")
    report = read_report(sim.folder / "cuwhy-traces")
    assert (done.returncode, report["verdict"]) == (0, None)
    assert report["processes"][0]["incidents"][0]["outcome"] == "failed"


@pytest.mark.parametrize("preloaded", [False, True])
def test_with_no_path_report_takes_the_latest_run_whole(sim, preloaded):
    creates, own_pool = sim.command(["creates"])[0], sim.command(["own_pool"])[0]
    for script in (own_pool, f"cd /; {creates}; {creates}; true"):
        if preloaded:
            execute(["sh", "-c", script], env=sim.environment(sim.folder / "cuwhy-traces", {}))
        else:
            run(sim, "sh", "-c", script)
    latest = json.loads(cuwhy("report", "--json", cwd=sim.folder).stdout)
    assert (len(latest["processes"]), latest["verdict"]) == (2, None)
    everything = read_report(sim.folder / "cuwhy-traces")
    assert [bool(each["verdict"]) for each in everything["runs"]] == [False, True]


def test_keep_failed_keeps_only_those(sim):
    run(sim, "--keep", "failed", *scenario(sim, "creates"))
    assert list((sim.folder / "cuwhy-traces").iterdir()) == []
    assert list(sim.run("creates", CUWHY_KEEP="failed").folder.iterdir()) == []
    assert sim.run("own_pool", CUWHY_KEEP="failed").report["verdict"]["cause"] == "own-pool"


def test_the_log_can_go_to_a_file_or_nowhere(sim):
    assert sim.run("own_pool", CUWHY_LOG="none").err == ""
    assert sim.run("own_pool", CUWHY_LOG="my.log").err == ""
    assert "  inside  cuMemAlloc" in (sim.folder / "my.log").read_text()


def test_a_way_of_recovery_as_a_flag_implies_retry(sim):
    done = run(sim, "--spill", "1 GiB", *scenario(sim, "rescued", "tight_allocations"))
    assert (done.returncode, "spilled to host memory" in done.stderr) == (0, True)


def test_colour_is_for_terminals_only_and_no_color_holds(sim):
    failed = sim.run("own_pool")
    assert "\033" not in failed.err + failed.text
    env = {**sim.environment(sim.new_folder(), {}), "TERM": "xterm"}
    for command in ([CUWHY, "report", failed.folder], sim.command(["own_pool"])):
        assert "\033[1m" in on_terminal(command, env=env)
        assert "\033" not in on_terminal(command, env={**env, "NO_COLOR": "1"})


def test_the_report_tells_the_live_story_then_memory_and_libraries(sim):
    failed = sim.run("own_pool")
    for line in failed.err.splitlines()[:-1]:
        assert line.startswith("  more") or line.removeprefix("cuwhy: ") in failed.text
    order = [
        "Verdict:",
        "cublasCreate failed:",
        "Memory on GPU 0",
        "  owners",
        "  largest",
        "Libraries",
    ]
    places = [failed.text.index(each) for each in order]
    assert places == sorted(places)
    libraries = failed.process["libraries"]
    assert (libraries["cudnn"]["observed"], libraries["cudart"]["observed"]) == (True, False)
    assert libraries["cudnn"]["files"][0] == {
        "path": f"{BUILD}/sim/libcudnn.so.9",
        "version": "9.19",
    }


def test_odd_bytes_stay_text(sim):
    failed = sim.run("own_pool", os.fsdecode(b"\xff\x1b[2J\n"))
    assert failed.process["command"].endswith(" ??[2J?")
    assert "\033" not in failed.text


def test_the_json_has_the_documented_keys(sim):
    def keys(value):
        if isinstance(value, dict):
            return set(value).union(*map(keys, value.values()))
        return set().union(*map(keys, value)) if isinstance(value, list) else set()

    found = keys(sim.run("own_pool").report) | keys(
        sim.run("rescued", "handle", CUWHY_RETRY=1).report
    )
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("json.md", "room.md"))
    assert [key for key in sorted(found) if f"`{key}`" not in manual] == []
