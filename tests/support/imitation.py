"""Runs the ways of tests/scenarios/pools/train.py, over the imitation of PyTorch."""

from harness import BUILD, ROOT, SIM

FOLDER = ROOT / "tests/scenarios/pools"
SCRIPT = FOLDER / "train.py"
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
ASYNC = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
ALLOCATORS = {"native": {}, "expandable": EXPANDABLE, "async": ASYNC}


def imitation_variables(release="2"):
    """The other releases are "1_13" and "UNKNOWN"."""
    return {
        "LD_LIBRARY_PATH": f"{SIM}:{BUILD}/scenarios/pools/{release}",
        "PYTHONPATH": FOLDER / "site-packages",
    }


def imitate(sim, way, *arguments, release="2", **options):
    return sim.run(SCRIPT, way, *arguments, **imitation_variables(release), **options)


def marked_line(mark, path=SCRIPT):
    """The number of the line whose comment is `[mark]`."""
    lines = path.read_text().splitlines()
    (number,) = [i + 1 for i, line in enumerate(lines) if line.endswith(f"# [{mark}]")]
    return number
