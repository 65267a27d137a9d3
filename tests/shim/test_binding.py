"""The ways in which interposers break programs. Each test runs tests/shim/binding/host.c with and
without the shim, and expects the same output of both."""

import errno
import shutil
from collections import Counter

import pytest
from harness import ROOT, SHIM, SIM
from native import EMULATOR, SOURCES, build

NO_DEVICE = {"CUDA_VISIBLE_DEVICES": ""}
# What cudnnCreate then says in cuDNN 9 and in cuDNN 7.
NEW, OLD = 1001, 1
forks_beside_threads = pytest.mark.skipif(
    bool(EMULATOR), reason="qemu-user aborts at a new thread after such a fork"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("binding")

    def make(name, source, *rest, **options):
        flags = [f"-I{ROOT}/tests/sim/include", f"-Wl,-rpath-link,{SIM}"]
        return build(folder / name, *flags, SOURCES / source, *rest, **options)

    beside = "-Wl,--enable-new-dtags,-rpath,$ORIGIN:$ORIGIN/private"
    make("host", "host.c")
    make("user.so", "user.c")
    make("user9.so", "user.c", SIM / "libcudnn.so.9")
    make("user7.so", "user.c", SIM / "libcudnn.so.7")
    for status in (41, 42):
        make(f"user{status}.so", "user.c", make(f"fake{status}.so", "fake.c", f"-DSTATUS={status}"))
    make("private/libneighbour.so", "fake.c", "-DSTATUS=43")
    make("finder.so", "finder.c", folder / "fake41.so", beside)
    make("interposer.so", "interposer.c")
    make("dlsym_hook.so", "interposer.c", "-DHOOKS_DLSYM")
    make("trampoline.so", "interposer.c", "-DTRAMPOLINE")
    make("early.so", "early.c", SIM / "libcuda.so.1")
    make("moments.so", "moments.c", SIM / "libcuda.so.1", SIM / "libcudart.so.13")
    make(
        "catcher.so", "catcher.cc", make("thrower.so", "thrower.c", "-fexceptions"), language="c++"
    )
    return folder


@pytest.fixture
def host(sim, folder):
    sim.env["LD_LIBRARY_PATH"] += f":{folder}"

    def run(steps, before="", after="", same=True, **variables):
        words = [folder / "host", *steps.split()]
        plain = sim.run(*words, shim=False, LD_PRELOAD=f"{before} {after}", **variables)
        shimmed = sim.run(*words, LD_PRELOAD=f"{before} {SHIM} {after}", **variables)
        assert plain.status == shimmed.status == 0
        assert shimmed.out == plain.out or not same
        return shimmed

    return run


def lines(run):
    return run.out.splitlines()


def failures(process):
    counts = Counter()
    for incident in process["incidents"]:
        counts[incident["call"], incident["code"]] += incident["count"]
    return counts


def test_a_dispatcher_that_looks_up_its_own_names_gives_one_incident(host):
    run = host("local:user9.so 0:create 0:create", **NO_DEVICE)
    assert lines(run) == [f"create: {NEW}"] * 2
    assert failures(run.process) == {("cudnnCreate", NEW): 2}


def test_rtld_default_and_rtld_next_start_from_the_local_plugin_that_asks(host):
    run = host("local:finder.so 0:default_marker 0:next_marker")
    assert lines(run) == ["default_marker: 1", "next_marker: 41"]


def test_a_local_plugin_finds_its_own_cudnn_by_rtld_default(host):
    run = host("local:user41.so local:user42.so 1:create_by_default 0:create_by_default")
    assert lines(run) == ["create_by_default: 42", "create_by_default: 41"]
    assert failures(run.process) == {("cudnnCreate", 41): 1, ("cudnnCreate", 42): 1}


def test_a_plugin_in_the_gap_between_the_loaders_segments_is_not_taken_for_the_loader(host, folder):
    """An old loader has 2 MiB between its code and its data. This many plugins reach that."""
    copies = [shutil.copy(folder / "user41.so", folder / f"copy{n}.so") for n in range(150)]
    steps = " ".join(f"local:{path.name} {n}:create_by_default" for n, path in enumerate(copies))
    assert lines(host(steps)) == ["create_by_default: 41"] * len(copies)


def test_a_local_plugin_finds_its_own_cudnn_by_rtld_next(host):
    run = host("local:user41.so local:user42.so 1:create_by_next 0:create_by_next")
    assert lines(run) == ["create_by_next: 42", "create_by_next: 41"]


def test_each_local_group_reaches_its_own_library(host):
    run = host("local:user41.so local:user42.so 1:create 0:create 1:create")
    assert lines(run) == ["create: 42", "create: 41", "create: 42"]
    assert failures(run.process) == {("cudnnCreate", 41): 1, ("cudnnCreate", 42): 2}


def test_a_global_library_comes_before_a_local_groups_own(host):
    assert lines(host("global:fake42.so local:user41.so 1:create")) == ["create: 42"]


@pytest.mark.parametrize("mode", ["global", "local"])
def test_a_trampoline_is_passed_through_only_if_it_is_global(host, mode):
    run = host(f"{mode}:trampoline.so local:user9.so 1:create", **NO_DEVICE)
    assert lines(run) == ["interposer"] * (mode == "global") + [f"create: {NEW}"]
    assert failures(run.process) == {("cudnnCreate", NEW): 1}


def test_an_allocation_through_a_trampoline_counts_once(host):
    run = host("global:trampoline.so local:moments.so 1:start 1:allocate")
    assert lines(run)[1:] == ["interposer", "allocate: 0"]
    assert run.process["devices"][0]["allocations"] == 1


@pytest.mark.parametrize("handle", ["default", "next", "self"])
@pytest.mark.parametrize("loaded", ["", "local:user9.so"], ids=["absent", "local"])
def test_a_name_that_is_out_of_reach_is_not_found(host, handle, loaded):
    run = host(f"{loaded} {handle}:cudnnCreate {handle}:cuNothing")
    names = ("cudnnCreate", "cuNothing")
    # An old glibc leaves no dlerror after RTLD_NEXT.
    if handle != "next" or lines(run) != [f"{name}: NULL" for name in names]:
        assert lines(run) == [f"{name}: NULL: undefined symbol: {name}" for name in names]


@pytest.mark.parametrize("handle", ["default", "next", "self"])
def test_a_name_that_is_found_leaves_no_dlerror(host, handle):
    assert lines(host(f"global:user9.so {handle}:cudnnCreate")) == ["cudnnCreate: found"]


def test_a_weak_reference_to_a_missing_library_gets_not_initialized(host):
    """The loader binds it to the shim's export, so it can't stay NULL as it would without."""
    run = host("local:finder.so 0:weak_create", same=False)
    assert lines(run) == ["weak_create: 1"]


def test_curl_is_not_taken_for_cuda(host):
    run = host("local:finder.so 0:curl_is_its_own 0:curl_easy_init")
    assert lines(run) == ["curl_is_its_own: 1", "curl_easy_init: 41"]
    assert not run.folder.exists()


def test_dlopen_keeps_its_callers_runpath(host):
    assert lines(host("local:finder.so 0:neighbours_marker")) == ["neighbours_marker: 43"]


@pytest.mark.parametrize("steps", ["", "global:user9.so default:cudnnCreate close:1"])
def test_before_the_first_cuda_call_there_is_no_file_thread_or_output(host, steps):
    run = host(f"local:finder.so {steps} 0:descriptors 0:threads", CUWHY_MAX_TRACE="nonsense")
    assert lines(run)[-1] == "threads: 1" or EMULATOR  # which has a thread of its own
    assert run.err == ""
    assert not run.folder.exists()


@pytest.mark.skipif(bool(EMULATOR), reason="the shell is not of the shim's architecture")
def test_child_processes_start_where_there_is_no_cuda(sim):
    run = sim.run("sh", "-c", "env true && echo started | cat", LD_LIBRARY_PATH="")
    assert (run.status, run.out, run.err) == (0, "started\n", "")
    assert list(sim.folder.iterdir()) == []


@pytest.mark.parametrize("steps", ["local:early.so", ""], ids=["dlopen", "preloaded"])
def test_the_first_call_may_come_from_a_constructor(host, steps):
    run = host(steps, after="" if steps else "early.so", **NO_DEVICE)
    assert lines(run) == ["constructor: 100"]
    assert failures(run.process) == {("cuInit", 100): 1}
    assert run.incident("cuInit")["cause"] == "no-device"


def test_a_constructor_and_another_thread_may_both_be_first(host):
    run = host("local:early.so 0:join_rival", RACE=1)
    assert lines(run) == ["constructor: 0", "join_rival: 0"]
    run.assert_healthy()


@pytest.mark.parametrize("steps", ["0:start 0:call_at_exit", "0:call_at_exit 0:start"])
def test_calls_during_exit_get_their_answers(host, steps):
    run = host(f"local:moments.so {steps}")
    assert lines(run)[2:] == ["handler: 2", "destructor: 2"]
    assert run.process["complete"]
    assert run.process["damaged_bytes"] == 0


def test_the_first_call_may_come_during_exit(host):
    run = host("local:moments.so 0:call_at_exit")
    assert lines(run)[1:] == ["handler: 3", "destructor: 3"]
    assert failures(run.process)["cuMemAlloc", 3] >= 1


@forks_beside_threads
def test_a_forked_child_opens_its_own_trace(host):
    run = host("local:moments.so 0:start 0:refused 0:fork_and_call 0:refused")
    by_status = {process["exit_status"]: process for process in run.report["processes"]}
    assert len(list(run.folder.glob("*.cuwhy"))) == 2
    assert failures(by_status[0]) == {("cuMemAlloc", 2): 2}
    assert failures(by_status[3]) == {("cuInit", 3): 1}


def test_a_forked_child_that_makes_no_call_leaves_the_trace_alone(host):
    run = host("local:moments.so 0:start 0:fork_and_exit 0:refused")
    assert failures(run.process) == {("cuMemAlloc", 2): 1}


@forks_beside_threads
def test_a_fork_beside_a_busy_thread_inherits_no_lock(host):
    assert lines(host("local:moments.so 0:start 0:fork_while_busy"))[1] == "fork_while_busy: 20"


def test_a_failure_without_a_context_makes_none(host):
    run = host("local:moments.so 0:without_context 0:contexts")
    assert lines(run) == ["without_context: 201", "contexts: 0"]
    assert failures(run.process) == {("cuMemAlloc", 201): 1}


def test_a_failure_during_graph_capture_leaves_the_capture_whole(host):
    run = host("local:moments.so 0:start 0:capture_survives", CUSIM_FAIL="cuEventCreate=2")
    assert lines(run)[1:] == ["cuEventCreate: 2", "capture_survives: 0"]
    assert failures(run.process) == {("cuEventCreate", 2): 1}


@pytest.mark.parametrize("modes", [("local", "local"), ("global", "local"), ("global", "global")])
def test_two_majors_of_cudnn_each_serve_their_own_caller(host, modes):
    run = host(f"{modes[0]}:user7.so {modes[1]}:user9.so 1:create 0:create 1:create", **NO_DEVICE)
    assert lines(run) == [f"create: {NEW}", f"create: {OLD}", f"create: {NEW}"]
    assert failures(run.process) == {("cudnnCreate", NEW): 2, ("cudnnCreate", OLD): 1}
    assert {incident["status"] for incident in run.incidents} == {"CUDNN_STATUS_NOT_INITIALIZED"}


@pytest.mark.parametrize("call", ["create", "create_by_default"])
def test_a_library_that_is_loaded_in_anothers_place_gets_its_own_calls(host, call):
    order = (41, 42, 41)
    run = host(" ".join(f"local:user{n}.so {i}:{call} close:{i}" for i, n in enumerate(order)))
    assert lines(run) == [f"{call}: {status}" for status in order]
    assert failures(run.process) == {("cudnnCreate", 41): 2, ("cudnnCreate", 42): 1}


def test_a_plugin_that_stays_is_not_sent_to_a_library_that_went(host):
    run = host("local:user41.so local:user42.so 0:create 1:create close:0 1:create")
    assert lines(run) == ["create: 41", "create: 42", "create: 42"]


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("mode", ["local", "global"])
@pytest.mark.parametrize("other", ["interposer.so", "dlsym_hook.so"])
def test_a_second_interposer_and_the_shim_each_see_a_call_once(host, other, mode, place):
    run = host(f"{mode}:user9.so 0:create", **{place: other}, **NO_DEVICE)
    hook = ["hooked dlsym"] * (other == "dlsym_hook.so")
    assert lines(run) == [*hook, "interposer", f"create: {NEW}"]
    assert failures(run.process) == {("cudnnCreate", NEW): 1}


@pytest.mark.parametrize("place", ["before", "after"])
def test_a_second_interposer_learns_that_it_must_load_cudnn_itself(host, place):
    run = host("local:user.so 0:create", **{place: "interposer.so"}, **NO_DEVICE)
    assert lines(run) == ["interposer", f"create: {NEW}"]
    assert failures(run.process) == {("cudnnCreate", NEW): 1}


def test_a_deeply_bound_plugin_works_and_is_called_not_observed(host):
    """RTLD_DEEPBIND puts the plugin's own libraries, and glibc's dlsym, before the shim."""
    run = host("deep:user9.so local:moments.so 0:create 1:without_context", **NO_DEVICE)
    assert lines(run)[0] == f"create: {NEW}"
    assert run.process["libraries"]["cudnn"]["files"]
    assert not run.process["libraries"]["cudnn"]["observed"]


def test_a_failure_leaves_errno_alone(host):
    run = host("local:moments.so 0:errno_after_failure 0:start 0:errno_after_failure")
    assert lines(run)[::2] == [f"errno_after_failure: {errno.EDOM}"] * 2


@pytest.mark.parametrize("steps", ["0:start", ""], ids=["later", "first"])
@pytest.mark.parametrize("check", ["dlerror_after_failure", "no_dlerror_after_failure"])
def test_a_failure_leaves_dlerror_alone(host, steps, check):
    assert lines(host(f"local:moments.so {steps} 0:{check}"))[-1] == f"{check}: 1"


@pytest.mark.parametrize(
    ("check", "pending"), [("last_error_after_failure", 2), ("last_error_after_other_failure", 101)]
)
def test_a_failure_leaves_cudarts_pending_error_alone(host, check, pending):
    run = host(f"local:moments.so 0:start 0:{check} 0:last_error")
    assert lines(run)[1:] == [f"{check}: {pending}", "last_error: 0"]
    assert run.incidents


@pytest.mark.parametrize("way", ["after_exception", "after_longjmp"])
def test_failures_are_still_seen_after_a_wrapper_was_passed_over(host, way):
    run = host(f"local:catcher.so 0:{way}")
    assert lines(run) == [f"{way}: 4"]
    assert failures(run.process) == {("cudnnBackendFinalize", 4000): 4}
