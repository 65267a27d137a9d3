"""Makes the picture of `cuwhy top`, from jobs on the simulated GPU. In tests/cli:

PYTHONPATH=../support python3 -m viewers.top_picture ../../docs/top.png"""

import html
import re
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from harness import CUWHY, Machine
from live_jobs import rank_variables, training
from terminal import terminal_with

from viewers.browser import Browser

RANKS = 4
RUN_S = 40
PAGE = """<meta charset="utf-8"><style>
body { margin: 0; background: #16181d }
pre { margin: 16px 16px 0; color: #dde1e6; font: 15px/20px "DejaVu Sans Mono", monospace }
.s1 { font-weight: bold; color: #fff } .s2 { color: #8f98a3 }
.s7 { background: #c6ccd4; color: #16181d; display: inline-block }
.s31 { color: #ff7b72 } .s32 { color: #6fcf7f } .s33 { color: #e8c15a } .s36 { color: #5cc8d7 }
</style><pre>"""


def as_html(screen):
    """tmux tells each change of attributes as a terminal would be told."""
    codes, parts = set(), []
    for index, part in enumerate(re.split(r"\033\[([\d;]*)m", screen)):
        if index % 2 == 0:
            names = " ".join(f"s{code}" for code in codes)
            lines = [
                f'<span class="{names}">{html.escape(each)}</span>' for each in part.split("\n")
            ]
            parts.append("\n".join(lines))
            continue
        for code in map(int, part.split(";")):
            codes = {each for each in codes if code and not 30 <= min(each, code) <= 39} | {code}
    return PAGE + "".join(parts)


def capture(folder):
    sim = Machine(folder, real=False)
    sim.env["CUSIM_DEVICES"] = ",".join(["24576"] * RANKS)
    with ExitStack() as stack:
        for rank in range(RANKS):
            arguments = ["--layers", 48, "--pause", 0.02] + ["--leak", 4] * (rank == 2)
            stack.enter_context(training(sim, folder, *arguments, **rank_variables(rank, RANKS)))
        time.sleep(RUN_S)
        terminal = stack.enter_context(terminal_with([CUWHY, "top", folder], height=26))
        terminal.wait_for("BY LINE")
        return terminal.tmux("capture-pane", "-p", "-e", "-N")


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    (folder / "page.html").write_text(as_html(capture(folder)))
    browser = Browser(folder)
    browser.open(folder / "page.html", width=756, theme="dark", scale=1.5)
    browser.screenshot(Path(sys.argv[1]), down_to="pre")
    browser.close()
