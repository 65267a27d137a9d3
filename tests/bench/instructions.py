"""What the shim adds to a call that succeeds, counted by callgrind on the simulated GPU."""

import re

from harness import BUILD, SHIM, execute
from imitation import SCRIPT, imitation_variables

INNER = "instructions more for the launch inside it"
EVENTS = {"Ir": "instructions", "Ge": "locked instructions", "sysCount": "system calls"}


def count(machine, work, rounds):
    """The events in the shim's code, and the calls that it made out of itself."""
    folder = machine.new_folder()
    out = folder.with_suffix(".callgrind")
    options = ["--collect-bus=yes", "--collect-systime=yes", "--compress-strings=no"]
    valgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={out}", *options]
    words, variables = ["calls"], {}
    if work == "python_tensor":
        words, variables = [SCRIPT, "churn", rounds], imitation_variables()
    elif work == "tensor":
        variables = {"LD_PRELOAD": f"{SHIM} {BUILD}/scenarios/pools/2/libc10.so"}
    done = execute(
        valgrind + machine.command(words),
        env=machine.environment(folder, variables),
        input=f"{work} {rounds} 1\n",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    totals = dict.fromkeys([*EVENTS.values(), "calls to libc", INNER], 0)
    in_shim = is_inner = is_callees_cost = False
    callee = ""
    for line in out.read_text().splitlines():
        if line.startswith("events:"):
            events = line.split()[1:]
        elif line.startswith("ob="):
            in_shim = "libcuwhy" in line
        elif line.startswith("fn="):
            is_inner = line == "fn=launch" and work != "launch"
        elif line.startswith("cob="):
            callee = line
        elif line.startswith("calls="):
            if in_shim and "/libc.so" in callee:
                totals["calls to libc"] += int(line[len("calls=") :].split()[0])
            is_callees_cost, callee = True, ""
        elif re.match(r"[-+*\d]", line):
            if in_shim and not is_callees_cost:
                for event, value in zip(events, line.split()[1:], strict=False):
                    if event in EVENTS:
                        totals[INNER if is_inner and event == "Ir" else EVENTS[event]] += int(value)
            is_callees_cost = False
    return totals


def added(machine, work, rounds=200):
    """Per round. The difference of two runs leaves out the start; a timeline's sample, which one of
    them may have more, is lost in the rounding."""
    few, many = count(machine, work, rounds), count(machine, work, 11 * rounds)
    return {name: round((many[name] - few[name]) / (10 * rounds)) for name in few}
