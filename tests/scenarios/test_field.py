"""Other people's launchers, frameworks and settings, staged as their sources have them."""

import os
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest
from cluster import wait_until
from copies import Original, torchrun_worker
from harness import CUWHY, ROOT, SIM, Run, execute, read_report
from imitation import imitate

# The shim knows a framework by the name of the file that calls CUDA.
ASKER = """
int cuMemAlloc_v2(void *, unsigned long);
int ask(unsigned long mib) { void *block; return cuMemAlloc_v2(&block, mib << 20); }
"""
LIBRARIES = {
    "c10": "libc10_cuda.so",
    "torch": "libtorch_cuda.so",
    "tensorflow": "libtensorflow_framework.so.2",
    "xla": "xla_cuda_plugin.so",
    "cupy": "cupy_backends/runtime.so",
}
PRELUDE = f"""
import ctypes, os, subprocess, sys
from ctypes import byref, c_int, c_size_t, c_void_p
cuda, out = ctypes.CDLL("libcuda.so.1"), c_void_p()
def start():
    assert not cuda.cuInit(0) + cuda.cuDevicePrimaryCtxRetain(byref(out), 0)
    assert not cuda.cuCtxSetCurrent(out)
def ask(name, mib):
    return ctypes.CDLL(os.environ["ASKERS"] + "/" + {LIBRARIES}[name]).ask(c_size_t(mib))
def take(mib):
    return cuda.cuMemAlloc_v2(byref(out), c_size_t(mib << 20))
def back_off(name, mib):
    while ask(name, mib):
        mib = mib * 9 // 10
    print(mib)
"""
# Of the simulated card, beside one context.
FREE_MIB = 7040
HEADROOM = {"CUWHY_RETRY": 1, "CUWHY_HEADROOM": "1G"}


@pytest.fixture(scope="module")
def askers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("askers")
    (folder / "cupy_backends").mkdir()
    words = ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", SIM / "libcuda.so.1", "-o", "asker"]
    built = execute(words, cwd=folder, input=ASKER)
    assert built.returncode == 0, built.stderr
    for name in LIBRARIES.values():
        shutil.copy(folder / "asker", folder / name)
    return folder


@pytest.fixture
def python(sim, askers):
    def run(source, **options):
        return sim.run(
            sys.executable, "-S", "-c", f"{PRELUDE}start()\n{source}", ASKERS=askers, **options
        )

    return run


def verdict_of(run):
    verdict = run.report["verdict"]
    return verdict["cause"], verdict["certain"]


def fix_of(run):
    return run.report["verdict"]["fix"]


def starter(sim, rank, child):
    """Holds most of the card, and starts a rank as Lightning's rank 0 does."""
    return f"""
take(6000)
os.environ.update(LOCAL_RANK="0", WORLD_SIZE="2")
sys.exit(subprocess.call({sim.command(child)}, env=dict(os.environ, LOCAL_RANK="{rank}")))
"""


@pytest.mark.parametrize(("rank", "cause"), [(1, "sibling-process"), (0, "other-process")])
def test_lightnings_rank_0_is_a_sibling_of_the_ranks_that_it_starts(sim, python, rank, cause):
    assert verdict_of(python(starter(sim, rank, ["own_pool"])))[0] == cause


def test_lightnings_rank_0_knows_the_rank_that_it_started(sim, python):
    run = python(f"""
rank = subprocess.Popen({sim.command(["holder", 500])}, stdin=-1, stdout=-1,
                        env=dict(os.environ, LOCAL_RANK="1"))
rank.stdout.readline()
sys.exit(take(1000))
""")
    assert verdict_of(run) == ("sibling-process", True)


@pytest.mark.parametrize(("port", "cause"), [(1, "sibling-process"), (2, "other-process")])
def test_ranks_of_two_launches_in_one_slurm_job_are_no_siblings(sim, port, cause):
    with sim.started("holder", RANK=0, MASTER_PORT=1, SLURM_JOB_ID=7):
        run = sim.run("creates", RANK=1, MASTER_PORT=port, SLURM_JOB_ID=7)
    assert verdict_of(run) == (cause, True)


def test_a_siblings_bare_context_is_not_blamed_on_a_small_card_and_several_are(sim):
    with sim.started("idle", RANK=1):
        run = sim.run("workload_too_large", RANK=0)
        assert verdict_of(run)[0] == "workload-too-large"
        assert "other processes share the blame" in run.err
        with sim.started("idle", RANK=2), sim.started("idle", RANK=3):
            assert verdict_of(sim.run("workload_too_large", RANK=0))[0] == "sibling-process"


def renamed(sim, program, name):
    return shutil.copy(sim.command([program])[0], sim.folder / name)


@pytest.mark.parametrize(("name", "is_certain"), [("Xorg", True), ("blender", False)])
def test_a_graphics_process_may_be_a_job_that_renders(sim, name, is_certain):
    # It has the driver loaded, and its context is on the other card.
    cards = {"CUSIM_DEVICES": "8192,8192"}
    with sim.started(renamed(sim, "idle", name), CUDA_VISIBLE_DEVICES=1, **cards) as other:
        run = sim.run("creates", CUSIM_GRAPHICS=f"{other.pid}:7020", **cards)
    assert verdict_of(run) == ("desktop", is_certain)


@pytest.mark.parametrize(("size", "is_certain"), [(1, True), (2, False)])
def test_to_a_rank_a_holder_outside_its_container_may_be_a_sibling(sim, size, is_certain):
    with sim.started("holder"):
        run = sim.run("creates", CUSIM_NVML_PIDS="host", RANK=0, WORLD_SIZE=size)
    assert verdict_of(run) == ("other-process", is_certain)


def test_the_mps_server_is_no_certain_stranger(sim):
    with sim.started(renamed(sim, "holder", "nvidia-cuda-mps-server")):
        assert verdict_of(sim.run("creates")) == ("other-process", False)


@pytest.mark.parametrize(("mib", "is_certain"), [(2000, True), (5000, False)])
def test_a_party_whose_memory_would_not_suffice_is_not_certain(sim, python, mib, is_certain):
    desktop = {"CUSIM_GRAPHICS": "4242:3000"}
    with sim.started("holder", 900, **desktop):
        assert verdict_of(python(f"sys.exit(take({mib}))", **desktop)) == (
            "other-process",
            is_certain,
        )


@pytest.mark.parametrize(("restarts", "is_named"), [(1, True), (0, False)])
def test_a_rank_that_torchrun_killed_does_not_hold_a_strangers_memory(sim, restarts, is_named):
    with sim.started("holder", shim=True) as holder:
        victim = sim.run("creates", CUSIM_NVML_PIDS="host")
    folder = sim.folder / "job"
    (trace,) = holder.folder.glob("*.cuwhy")
    Original(trace).copy(folder, torchrun_worker(0, 2, "a", restarts=restarts))
    Original(victim.trace).copy(folder, torchrun_worker(1, 2, "a", restarts=1), began=5, status=1)
    verdict = read_report(folder)["verdict"]
    assert (verdict["holder"] is not None) == is_named
    assert verdict["cause"] == ("sibling-process" if is_named else "other-process")


def mpiexec(sim, folder, port, *commands):
    """MPICH's proxy, with the variables that it sets. Each rank is ready before the next begins."""
    runner = [str(CUWHY), "run", "--dir", str(folder), "--"]
    script = sim.folder / "proxy.py"
    script.write_text(f"""
import os, subprocess
ranks = []
for rank, words in enumerate({[runner + sim.command(each) for each in commands]}):
    own = dict(PMI_RANK=str(rank), MPI_LOCALRANKID=str(rank), PMI_SIZE="{len(commands)}")
    ranks.append(subprocess.Popen(words, stdin=-1, stdout=-1, env=dict(os.environ, **own)))
    ranks[-1].stdout.readline()
for rank in reversed(ranks):
    rank.communicate()
""")
    words = ["hydra_pmi_proxy", "-S", script, "--control-port", f"node0:{port}", "--pgid", "0"]
    env = sim.environment(None, {"PYTHONHOME": sys.base_prefix})
    done = execute(words, executable=sys.executable, env=env)
    assert done.returncode == 0, done.stderr
    return Run(0, done.stdout, done.stderr, folder)


def test_mpichs_ranks_make_one_job_and_know_their_siblings(sim):
    folder = sim.new_folder()
    mpiexec(sim, folder, 40001, ["idle"], ["idle"])
    run = mpiexec(sim, folder, 40002, ["holder"], ["creates"])
    jobs = [each["job"] for each in run.report["runs"]]
    assert [(job["launcher"], job["traced"]) for job in jobs] == [("MPICH", 2)] * 2
    assert "[sibling-process]" in run.err
    assert run.report["verdict"]["holder"]["rank"] == 0


def test_mpichs_launches_side_by_side_stay_apart(sim):
    original, folder = Original(sim.run("idle").trace), sim.folder / "job"
    for rank, port in ((0, 1), (0, 2), (1, 2), (1, 1)):
        variables = {"PMI_RANK": rank, "MPI_LOCALRANKID": 0, "PMI_SIZE": 2, "mpiexec address": port}
        original.copy(folder, variables, f"node{rank}", pid=port, status=0)
    processes = read_report(folder)["processes"]
    assert len({each["run"] for each in processes}) == 2
    assert len({(each["run"], each["pid"]) for each in processes}) == 2


def test_a_container_that_is_killed_whole_gets_no_verdict_and_keeps_its_last_state(sim):
    folder = sim.new_folder()
    words = [CUWHY, "run", "--dir", folder, "--", *sim.command(["idle"])]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(words, env=sim.env, start_new_session=True, text=True, **pipes) as runner:
        assert runner.stdout.readline() == "ready\n"
        os.killpg(runner.pid, signal.SIGKILL)
        assert runner.stderr.read() == ""
    wait_until(lambda: read_report(folder)["processes"][0]["fate"] == "cut-off", "its end")
    text = Run(0, "", "", folder).text
    assert text.startswith("No verdict")
    assert "ended without closing its trace" in text and "it held 64 MiB of GPU 0" in text


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({}, "set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"),
        ({"PYTORCH_ALLOC_CONF": "a:1"}, "add expandable_segments:True to PYTORCH_ALLOC_CONF"),
        (
            {"PYTORCH_ALLOC_CONF": "expandable_segments:True", "PYTORCH_CUDA_ALLOC_CONF": "a:1"},
            "add expandable_segments:True to PYTORCH_CUDA_ALLOC_CONF",
        ),
    ],
)
def test_advice_keeps_pytorchs_options_and_names_the_release_that_it_needs(sim, variables, advice):
    fix = fix_of(imitate(sim, "fragmentation", **variables))
    assert f"{advice} (PyTorch 2.1 or later)".lower() in fix.lower()


def test_each_tensorflow_is_offered_its_own_cap(sim):
    fix = fix_of(sim.run("tensorflow_like", "a"))
    assert "a memory_limit (in TensorFlow 1, per_process_gpu_memory_fraction at 0." in fix


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("xla", {"XLA_PYTHON_CLIENT_ALLOCATOR": "Platform"}),
        ("tensorflow", {"TF_GPU_ALLOCATOR": "cuda_malloc"}),
    ],
)
def test_an_allocator_without_a_pool_is_not_told_to_shrink_it(python, name, variables):
    for source in (f"ask('{name}', 9000)", f"ask('{name}', {FREE_MIB}) or take(64)"):
        assert "fraction" in fix_of(python(f"sys.exit({source})")).lower()
        run = python(f"sys.exit({source})", **variables)
        assert "smaller batch" in fix_of(run) and "fraction" not in fix_of(run).lower()
        assert verdict_of(run)[0] != "own-pool"


def test_a_later_region_that_is_too_large_is_a_tensors_and_no_fractions(python):
    run = python("ask('xla', 5600); sys.exit(ask('xla', 9000))")
    run.assert_verdict("request-too-large")
    assert "FRACTION" not in fix_of(run)


@pytest.mark.parametrize(
    ("name", "variable", "value", "grows"),
    [
        ("tensorflow", "TF_FORCE_GPU_ALLOW_GROWTH", "true", True),
        ("tensorflow", "TF_FORCE_GPU_ALLOW_GROWTH", "True", False),
        ("xla", "XLA_PYTHON_CLIENT_PREALLOCATE", "False", True),
        ("xla", "XLA_PYTHON_CLIENT_PREALLOCATE", "0", True),
        ("xla", "XLA_PYTHON_CLIENT_PREALLOCATE", "FALSE", False),
        ("xla", "XLA_PYTHON_CLIENT_PREALLOCATE", "no", False),
    ],
)
def test_growth_is_spelt_as_its_framework_reads_it(python, name, variable, value, grows):
    run = python(f"back_off('{name}', {FREE_MIB})", **HEADROOM, **{variable: value})
    assert (int(run.out) == FREE_MIB) == grows
    too_large = python(f"sys.exit(ask('{name}', 9000))", **{variable: value})
    assert (variable not in fix_of(too_large)) == grows


@pytest.mark.parametrize(("fraction", "is_kept"), [("", True), ("0.75", False)])
def test_headroom_is_kept_as_jaxs_default_pool_grows_past_its_first_region(
    python, fraction, is_kept
):
    source = f"ask('xla', 5600); back_off('xla', {FREE_MIB - 5600}); sys.exit(take(500))"
    variables = {"CUWHY_RETRY": 1, "CUWHY_HEADROOM": "640M", "XLA_CLIENT_MEM_FRACTION": fraction}
    assert (python(source, **variables).status == 0) == is_kept


FEATURES = {
    "cuIpcGetMemHandle": "(byref(out), out)",
    "cuMulticastCreate": "(byref(out), None)",
    "cuGreenCtxCreate": "(byref(out), None, 0, 0)",
}


def test_features_that_a_node_lacks_are_tried_in_silence(python):
    source = "\n".join(f"assert cuda.{call}{words}" for call, words in FEATURES.items())
    run = python(source, CUSIM_FAIL="cuMulticastCreate=999,cuIpcGetMemHandle=1")
    run.assert_healthy()
    assert run.incidents == []


def test_a_feature_that_is_refused_memory_and_done_without_prints_nothing(python):
    run = python(
        "assert cuda.cuMulticastCreate(byref(out), None)", CUSIM_FAIL="cuMulticastCreate=2"
    )
    assert (run.status, run.err, len(run.incidents)) == (0, "", 1)


@pytest.mark.parametrize(
    ("call", "words"), [*FEATURES.items(), ("cuLinkComplete", "(None, None, None)")]
)
def test_a_run_that_dies_of_a_refused_feature_or_link_has_its_cause(python, call, words):
    run = python(f"take({FREE_MIB}); sys.exit(cuda.{call}{words})", CUSIM_FAIL=f"{call}=2")
    run.assert_verdict("own-pool")
    assert run.incident(call)["code"] == 2


def test_a_locality_domain_is_device_memory(python):
    run = python("""
second_part_of_gpu_0 = (c_int * 16)(1, 0, 6, 1 << 8)
while not cuda.cuMemCreate(byref(out), c_size_t(512 << 20), second_part_of_gpu_0, c_size_t(0)):
    pass
sys.exit(1)
""")
    run.assert_verdict("workload-too-large")
    assert run.process["devices"][0]["peak_bytes"] == 13 * 512 << 20


def test_nccl_inside_libtorch_is_not_pytorchs_allocator(python):
    run = python(f"ask('c10', {FREE_MIB}); ask('torch', 64); os.kill(os.getpid(), 9)")
    assert "[own-cache]" in run.err and "  fix  " in run.err
    assert python(f"ask('c10', {FREE_MIB}); ask('c10', 64); os.kill(os.getpid(), 9)").err == ""


def test_the_allocators_later_success_does_not_make_good_nccls_refusal(python):
    run = python(f"""
ask('c10', {FREE_MIB - 32}); ask('torch', 64); ask('c10', 2)
raise RuntimeError("ncclUnhandledCudaError: Cuda failure 2 'out of memory'")
""")
    run.assert_verdict("own-cache")


@pytest.mark.parametrize(
    "source",
    [
        "take(6000); block = out.value; ask('cupy', 2000); ask('cupy', 2000)\n"
        "cuda.cuMemFree_v2(c_void_p(block)); sys.exit(ask('cupy', 2000))",
        "take(4000); back_off('tensorflow', 7000)",
    ],
    ids=["cupy", "bfc"],
)
def test_an_allocator_that_gets_its_way_after_several_refusals_gets_no_block(python, source):
    run = python(source)
    run.assert_finished()
    assert len(run.err.splitlines()) == 1


@pytest.mark.parametrize(("ending", "runner"), [("sys.exit(1)", False), ("os.abort()", True)])
def test_a_run_that_dies_of_its_allocators_refusals_gets_one_block(python, ending, runner):
    run = python(f"for _ in range(3): ask('cupy', 9000)\n{ending}", runner=runner)
    run.assert_verdict("request-too-large")
    assert run.err.count("  fix  ") == 1


def test_the_wheels_tags_are_sorted(tmp_path):
    (tmp_path / "tree/bin").mkdir(parents=True)
    shutil.copy(CUWHY, tmp_path / "tree/bin")
    done = execute([sys.executable, ROOT / "packaging/packing.py", tmp_path / "tree", tmp_path])
    assert done.returncode == 0, done.stderr
    (wheel,) = tmp_path.glob("*.whl")
    tags = wheel.stem.split("-")[-1].split(".")
    assert len(tags) == 2 and tags == sorted(tags) and zipfile.is_zipfile(wheel)


@pytest.mark.parametrize("is_open", [True, False])
def test_a_recapture_holds_recovery_back_as_a_capture_does(python, is_open):
    run = python(
        f"""
stream, graph, RELAXED = c_void_p(), c_void_p(), 2
assert not cuda.cuStreamCreate(byref(stream), 1) + take({FREE_MIB - 64})
assert not cuda.cuStreamBeginCapture_v2(stream, RELAXED)
assert not cuda.cuStreamEndCapture(stream, byref(graph))
assert not cuda.cuStreamBeginRecaptureToGraph(stream, RELAXED, graph, None, None)
assert {is_open} or not cuda.cuStreamEndCapture(stream, byref(graph))
print(take(100))
""",
        CUWHY_RETRY=1,
        CUWHY_SPILL="1G",
    )
    assert run.out == ("2\n" if is_open else "0\n")
