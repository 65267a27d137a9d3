"""Xid errors, which `cuwhy run` listens for. The unit tests have more near misses."""

import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CUWHY, TIMEOUT_S, Run

AFTER_LISTENER = [sys.executable, "-S", Path(__file__).with_name("after_listener.py")]
FAILS_VAGUELY = {"CUSIM_FAULT_STATUS": 719}


def listened(machine, *words, earlier="", **variables):
    return machine.run(*AFTER_LISTENER, earlier, *machine.command(words), runner=True, **variables)


def raising_once_ready(sim, event, *words, **variables):
    """Raises the Xid while the program waits with a context."""
    folder = sim.new_folder()
    command = [CUWHY, "run", "--dir", folder, "--", *AFTER_LISTENER, "", *sim.command(words)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        command, env=sim.variables(None, variables), text=True, **pipes
    ) as runner:
        assert any(line.startswith("ready") for line in runner.stdout)
        Path(sim.env["CUSIM_STATE"] + ".xid").write_text(event + "\n")
        out, err = runner.communicate("\n", timeout=TIMEOUT_S)
    print(out, err)
    return Run(runner.returncode, out, err, folder)


def test_a_programs_own_xid_confirms_its_fault(machine):
    machine.differential = False  # only the runner has a listener to wait for
    run = listened(machine, "device_assert")
    run.assert_verdict("earlier-error")
    assert "the driver reported Xid 43" in run.text


def test_a_gpu_that_fell_off_the_bus_is_the_nodes_fault(sim):
    run = raising_once_ready(sim, "0 79", "device_assert", "wait", **FAILS_VAGUELY)
    run.assert_verdict("hardware-fault")
    assert run.report["verdict"]["whose"] == "node"
    assert run.report["verdict"]["certain"]
    assert "GPU 0 reported Xid 79: a GPU that has fallen off the bus" in run.err


def test_the_xid_of_another_gpu_is_not_ours(sim):
    variables = {**FAILS_VAGUELY, "CUSIM_GPUS": 2}
    run = raising_once_ready(sim, "1 79", "device_assert", "wait", **variables)
    run.assert_verdict("earlier-error")


def test_an_xid_from_before_the_process_is_not_ours(sim):
    run = listened(sim, "device_assert", earlier="0 95", **FAILS_VAGUELY)
    run.assert_verdict("earlier-error")


def test_a_program_that_succeeds_beside_an_xid_prints_nothing(sim):
    raising_once_ready(sim, "0 48", "holder", 64).assert_healthy()


def test_a_run_goes_without_xids_where_nvml_refuses(sim):
    run = sim.run("device_assert", runner=True, CUSIM_FAIL="nvmlDeviceRegisterEvents=3")
    run.assert_verdict("earlier-error")
    assert "Xid" not in run.text


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_a_stuck_listener_neither_holds_up_nor_outlives_its_runner(sim, number):
    """Stopped, it stands for one that is stuck in NVML."""
    command = [CUWHY, "run", "--dir", sim.new_folder(), "--", *AFTER_LISTENER, "", "bash", "-c"]
    with subprocess.Popen(
        [*command, "echo ready; read line"],
        env=sim.variables(None, {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as runner:
        assert runner.stdout.readline() == b"ready\n"
        children = Path(f"/proc/{runner.pid}/task/{runner.pid}/children").read_text().split()
        (pid,) = (n for n in children if Path(f"/proc/{n}/comm").read_text() == "xid-listener\n")
        listener = os.pidfd_open(int(pid))
        os.kill(int(pid), signal.SIGSTOP)
        runner.send_signal(number)
        assert runner.wait(TIMEOUT_S) == -number
        assert select.select([listener], [], [], TIMEOUT_S)[0]
        os.close(listener)
