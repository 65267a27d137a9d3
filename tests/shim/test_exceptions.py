"""The exception that ends Python. Each program also runs alone, and must print and end the same."""

import re
import signal
import sys

import pytest
from harness import cuwhy, needs
from native import EMULATOR
from test_python import PROGRAMS, PYTHONS, examine

ENDINGS = PROGRAMS / "endings.py"
# The shell that sets a limit could not load an emulated shim.
NO_CORE = None if EMULATOR else "-c 0"


@pytest.fixture(params=PYTHONS, ids=lambda path: path.split("/")[-3])
def end(sim, request):
    python = examine(request.param)
    if not python.is_on:
        pytest.skip("cuwhy does not read this Python")

    def end(*words, options=(), **variables):
        command = (python.path, "-BWignore", *options, ENDINGS, *words)
        run = sim.run(*command, ulimit=NO_CORE, CUWHY_LOG=sim.folder / "log", **variables)
        alone = sim.run(*command, ulimit=NO_CORE, shim=False, **variables)
        assert (run.status, run.out) == (alone.status, alone.out)
        assert re.sub(r"0x\w+", "", python_part(run.err)) == re.sub(
            r"0x\w+", "", python_part(alone.err)
        )
        return run

    end.python = python
    return end


def python_part(text):
    """From 3.14 on, faulthandler adds the native stack."""
    return re.sub(r"  Binary file .*\n", "", text)


def place(comment, function, program=ENDINGS):
    lines = program.read_text().splitlines()
    (number,) = (i + 1 for i, line in enumerate(lines) if line.endswith(f"# {comment}"))
    return f"{program.name}:{number} in {function}"


def brief(exception):
    return exception["type"], exception["message"], exception["line"]["text"]


KEY_ERROR = ("KeyError", "'label'", place("raises", "lookup"))


@pytest.mark.parametrize(
    "how", ["uncaught", "exits", "exits_with_text", "exits_at_once", "own_hook", "own_hook_exits"]
)
def test_the_exception_that_ends_the_program_is_kept(end, how):
    run = end(how)
    assert brief(run.process["exception"]) == KEY_ERROR
    assert run.process["exit_status"] == run.status != 0


@pytest.mark.parametrize("how", ["exits_well", "exit_is_caught", "tested", "on_thread", "looks"])
def test_one_that_the_program_survived_is_not(end, how):
    assert end(how).process["exception"] is None


def test_its_chain_and_stack_are_kept_and_shown(end):
    run = end("chained")
    last = run.process["exception"]
    assert brief(last) == ("RuntimeError", "first\nsecond ?", place("is raised from", "chained"))
    assert [frame.split()[-1] for frame in last["stack"]] == ["chained", "<module>"]
    cause, context = last["chain"]
    assert (cause["type"], cause["is_cause"]) == ("ValueError", True)
    assert (brief(context), context["is_cause"]) == (KEY_ERROR, False)
    assert re.search(rf"during +KeyError: 'label'\n +at +{KEY_ERROR[2]}", run.text)
    page = run.folder / "report.html"
    cuwhy("report", "--html", page, run.folder)
    assert f"during KeyError: 'label', at {KEY_ERROR[2]}" in page.read_text()


def test_a_long_chain_keeps_its_root(end):
    last = end("long_chain").process["exception"]
    assert (last["type"], last["message"]) == ("FileNotFoundError", "[Errno 2] wrapped: 'name'")
    assert brief(last["chain"][-1]) == KEY_ERROR


def test_a_deep_stack_keeps_its_innermost_lines(end):
    assert end("recursion").process["exception"]["stack"] == [place("recurses", "recursion")] * 128


def test_secrets_are_masked_and_a_long_message_keeps_its_end(end):
    run = end("secret", MY_TOKEN="open-sesame")
    lines = run.process["exception"]["message"].splitlines()
    assert lines[:4] == ["GET https://***@host/x", "password:***", "***", "*** kept"]
    assert lines[6] == "*** of /home/user1/projects/Vision/data/train/images"
    assert lines[-1] == "max_tokens=5 key.dtype: half, keys: /0 end"
    assert not re.search(b"hunter2|sesame|a1a1", run.trace.read_bytes())


def test_the_programs_own_str_is_not_called(end):
    assert brief(end("noisy").process["exception"])[:2] == ("Noisy", "its argument")
    assert brief(end("stored").process["exception"])[:2] == ("Noisy", "its attribute")


def test_an_interrupt_is_an_exception(end):
    exception = end("interrupted").process["exception"]
    assert brief(exception) == ("KeyboardInterrupt", "", place("is interrupted", "interrupted"))


@pytest.mark.parametrize("how", ["forked", "forked_exits", "spawned"])
def test_a_workers_exception_is_its_own(end, how):
    if EMULATOR and how == "spawned":
        pytest.skip("an emulated Python can't start another")
    parent, worker = sorted(end(how).report["processes"], key=lambda each: each["started_seconds"])
    assert (parent["exception"], parent["exit_status"]) == (None, 0)
    assert (brief(worker["exception"]), worker["exit_status"]) == (KEY_ERROR, 1)


def test_a_forked_workers_exception_is_not_printed_again(end):
    run = end("forked")
    assert "KeyError" in run.err and "cuwhy:" not in run.err


def test_a_worker_is_not_given_its_parents_exception(end):
    assert end("forked_in_except").process["exception"] is None


def test_a_quoted_traceback_gives_the_workers_line(end):
    assert brief(end("relayed").process["exception"]) == (
        "RuntimeError",
        "Caught KeyError in DataLoader worker process 0.\nKeyError: 'label'",
        KEY_ERROR[2],
    )


@pytest.mark.parametrize("faulthandler", ["never", "before", "after"])
def test_a_crash_has_its_python_line(end, faulthandler):
    if faulthandler != "never" and (end.python.minor, end.python.micro) < (7, 5):
        pytest.skip("its faulthandler's stack has no room for a second handler")
    run = end("segfault", faulthandler, options=["-Xfaulthandler"] * (faulthandler == "before"))
    assert run.process["signal"] == -run.status == signal.SIGSEGV
    assert run.process["fatal_signal"]["line"]["text"] == place("faults", "segfault")


@needs("torch")
@pytest.mark.shares_gpu
@pytest.mark.parametrize(("how", "key"), [("raises", "exception"), ("crashes", "fatal_signal")])
def test_a_real_data_loaders_worker_has_its_line(machine, how, key):
    program = PROGRAMS / "torch_endings.py"
    machine.differential = False  # the message has a pid
    run = machine.run(sys.executable, "-B", program, how, ulimit="-c 0")
    lines = [each[key]["line"]["text"] for each in run.report["processes"] if each[key]]
    assert (run.status, lines) == (1, [place(how, "__getitem__", program)])
