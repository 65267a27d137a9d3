"""The shim's own questions to the driver, NVML and cuDNN: where they do harm, and that it doesn't
ask them there. The `machine` fixture compares each program with itself without the shim."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BUILD, ROOT, needs
from questions.matrix import answers_in, is_harm, states_of

pytestmark = pytest.mark.shares_gpu

PROBE = BUILD / "questions/probe"
BREAK_A_CAPTURE = dict.fromkeys(
    [
        "cuMemPoolGetAttribute",
        "cuCtxSynchronize",
        "cuMemHostAlloc",
        "cuMemHostRegister_v2",
        "cuMemPoolTrimTo",
        "cuStreamGetCtx",
        "cuStreamWriteValue32",
    ],
    "broke-capture",
)
# What docs/questions.md lists, and the simulation repeats. In every other state, all is harmless.
HARMS = {
    "capture": BREAK_A_CAPTURE,
    "capture_elsewhere": BREAK_A_CAPTURE,
    "bad_descriptors": {"cudnnBackendGetAttribute": "crash"},
}
# Here the shim asks nothing at all, so only the harm that is the reason for it is looked for.
SILENT = {"forked": "cuLogsDumpToMemory", "small_stack": "cudnnGetLastErrorString"}


def test_each_question_in_each_state_does_only_the_harm_that_is_known(machine):
    states = states_of(PROBE)
    env = machine.environment(None, {})
    with ThreadPoolExecutor(8) as pool:
        columns = pool.map(lambda state: answers_in(PROBE, state, env), states)
    harms = {
        state: {question: answer for question, answer in answers.items() if is_harm(answer)}
        for state, answers in zip(states, columns, strict=True)
    }
    print(harms)
    for state, question in SILENT.items():
        assert harms.pop(state).get(question) == "crash", state
    assert {state: harm for state, harm in harms.items() if harm} == HARMS


def test_the_probe_has_every_question_that_the_shim_asks():
    sources = {
        path: path.read_text()
        for part in ("lib", "shim")
        for path in ROOT.glob(f"{part}/**/*.[ch]")
    }
    asked = re.compile(r'(?:X\(|DRIVER_CALL\()(cu[A-Z]\w+)|"((?:nvml|cudnn|cublas)\w*Get\w+)"')
    names = {"".join(match) for text in sources.values() for match in asked.findall(text)}
    probe = (ROOT / "tests/shim/questions/questions.c").read_text()
    assert len(names) > 40
    assert [name for name in sorted(names) if f"CALL({name}" not in probe] == []


@pytest.mark.parametrize("settings", [{}, {"CUWHY_RETRY": 1, "CUWHY_SPILL": "1G"}])
def test_a_failure_on_a_coroutines_stack_is_explained(machine, settings):
    assert_explained(machine.run("delicate", "coroutine", **settings))


def test_a_failure_on_the_smallest_thread_is_explained(sim):
    """The real driver does not fit there itself."""
    assert_explained(sim.run("delicate", "small_thread"))


def assert_explained(run):
    assert (run.status, run.out) == (1, "failures: 2\n")
    assert "[request-too-large]" in run.err
    assert re.search(r"ask_too_much at delicate\.c:\d+", run.text)


@pytest.mark.parametrize("way", ["forked", "forked_without_handlers"])
def test_a_forked_child_gets_its_status_and_its_cause(machine, way):
    run = machine.run("delicate", way)
    assert run.out.startswith("cuInit in the child: 3\nwait status: 256\n")
    assert "[fork-after-init]" in run.err


def test_a_child_forked_after_a_failed_start_ends_as_it_does_alone(machine):
    assert machine.run("delicate", "forked_after_failure").out.startswith("cuInit: 100\n")


def test_a_capture_outlives_a_look_at_the_pools(machine):
    machine.run("delicate", "pool_beside_capture").assert_healthy()


def test_a_plan_that_cudnn_never_looked_at_is_not_asked_about(machine):
    machine.run("delicate", "no_plan").assert_verdict("bad-argument")


def test_a_new_thread_does_not_get_a_dead_threads_message(machine):
    run = machine.run("delicate", "new_thread")
    assert run.incidents[0]["library_message"]
    assert run.out.startswith("has a message: 0\n")


def test_failures_before_and_after_the_driver_has_shut_down(machine):
    assert machine.run("delicate", "exiting").out.endswith("failures at exit: 2\n")


def test_a_program_finds_its_failure_in_the_drivers_log(machine):
    run = machine.run("delicate", "own_log")
    assert run.out.startswith("the log has it: 1\n")
    assert "driver  Returning 2" in run.err


@needs("torch")
@needs("cupy")
@pytest.mark.parametrize("way", ["child", "worker"])
def test_cupy_or_ctypes_in_a_forked_child_of_pytorch(gpu, way):
    run = gpu.run("forked.py", way)
    assert "[fork-after-init]" in run.err
    if way == "child":
        assert (run.status, run.out) == (0, "3\nwait status 0\n")
    else:
        run.assert_verdict("fork-after-init")
        assert "cudaErrorInitializationError" in run.err
