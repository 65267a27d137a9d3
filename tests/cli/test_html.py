"""cuwhy report --html: the file, and the page as headless Chromium shows it.

The page's sources, in tools/views/html/page, are formatted by
`prettier --print-width 100 --tab-width 4`. The build embeds them in the command."""

import json
import re

import crafted
import pytest
from harness import GIB, MIB, ROOT, cuwhy, read_report
from viewers import pools, traces
from viewers.browser import CHROMIUM, Browser
from viewers.traces import HOSTILE_SHOWN, SECOND, Trace

SIZE_LIMIT = 5_000_000


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def show(chromium, tmp_path):
    """Opens the page of some traces. It must log nothing, and ask for nothing but itself."""

    def check():
        chromium.settle()
        assert chromium.problems == []
        assert [url for url in chromium.requests if "page.html" not in url] == []

    def show(*paths, **how):
        check()
        chromium.open(write_page(tmp_path, *paths), **how)
        assert len(chromium.requests) == 1
        return chromium

    chromium.events.clear()
    yield show
    check()


@pytest.fixture
def training(tmp_path):
    return traces.training().save(tmp_path / "training.cuwhy", status=1)


def write_page(folder, *paths):
    done = cuwhy("report", "--html", folder / "page.html", *paths)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    return folder / "page.html"


def legend(page):
    cells = "[it.children[1].textContent, it.children[2].textContent]"
    return dict(page.each("#legend .entry", cells))


def rows(page, selector):
    return page.each(f"{selector} tbody tr", "[...it.cells].map(cell => cell.textContent)")


def focused_frame(page):
    return page.value("document.activeElement.getAttribute('aria-label')")


def test_it_leads_with_the_verdict_and_the_line_that_leaked(sim, show):
    run = sim.run("leak", "memory")
    page = show(run.folder)
    verdict = run.report["verdict"]
    assert page.each("main > :first-child", "it.id") == ["verdict"]
    assert page.text("#verdict .pill") == "memory-leak"
    assert verdict["summary"].lower() in page.text("h1").lower()
    assert verdict["fix"] in page.text(".fix")
    source = (ROOT / "tests/scenarios/leak.c").read_text().splitlines()
    line = int(re.fullmatch(r"\w+ at leak\.c:(\d+)", page.text(".heaviest code"))[1])
    assert "cudaMalloc" in source[line - 1]
    assert "this process (context and code 5" in page.text("#incident-1")
    (driver,) = run.process["libraries"]["driver"]["files"]
    assert ["driver", driver["version"] or "", "observed", driver["path"]] in rows(
        page, "#software"
    )


def test_the_timeline_reads_out_zooms_and_moves_by_keyboard(show, training):
    page = show(training)
    assert page.texts(".label.capacity") == ["Capacity 16 GiB"]
    assert legend(page) == {
        "Rest of the card's use": "512 MiB",
        "PyTorch": "13.9 GiB",
        "cuDNN": "1 GiB",
        "This process in all": "14.9 GiB",
        "Available on the host": "50 GiB",
        "Resident, this process": "3 GiB",
    }
    whole = page.each(".band.owner-pytorch", "it.getAttribute('d')")
    page.tab_to("#charts")
    page.press("Home", "+")
    assert page.text("#range") == "0 to 50 s"
    assert page.each(".band.owner-pytorch", "it.getAttribute('d')") != whole
    assert page.texts(".mark") == []
    page.press(*["ArrowRight"] * 4)
    assert legend(page)["PyTorch"] == "2.5 GiB"
    page.press("n")
    assert "Incident 1: cudaMalloc" in page.text("#legend")
    assert (page.text("#range"), page.texts(".mark text")) == ("49 s to 99 s", ["1"])
    page.press("0")
    assert page.text("#range") == "0 to 100 s"
    page.press("Enter")
    assert page.has_focus("#incident-1[open] summary")


def test_the_mouse_zooms_both_charts_and_opens_an_incident(show, training):
    page = show(training)
    page.drag("#charts", 0.3, 0.6)
    start, end = map(float, re.findall(r"[\d.]+", page.text("#range")))
    assert 20 < start < 30 and 55 < end < 62
    card, host = page.each(
        "#charts svg", "[...it.querySelectorAll('.middle')].map(t => t.textContent)"
    )
    assert card == host and "40 s" in card and "0" not in card
    page.drag("[aria-label='Show all of the time']")
    page.drag(".mark")
    assert page.has_focus("#incident-1 summary")
    page.drag(".frame[aria-label^='train.py:12']")
    assert "train.py:41 in step" not in page.texts(".frame span")


def test_the_flame_graph_has_each_moment_and_is_searched_and_zoomed_by_keyboard(show, training):
    page = show(training)
    assert rows(page, "#lines")[0] == ["train.py:41 in step", "PyTorch", "11.9 GiB", "79.8%", "95"]
    assert "made the cache grow" in page.text("#lines")
    assert "data.py:9 in load" not in page.texts(".frame span")
    page.tab_to("#moment")
    page.press("Home")
    assert [row[2] for row in rows(page, "#lines")] == ["10 GiB", "2 GiB", "2 GiB", "1 GiB"]
    (width,) = page.each("#flame", "it.clientWidth")
    assert page.each(".frame[aria-label^='data.py']", "it.offsetWidth") == [round(width * 2 / 15)]

    # A search sees into folded frames.
    assert "conv.py:450 in _conv_forward" not in page.texts(".frame span")
    page.tab_to("#flame *")
    page.press("/", *"CONV_")
    assert page.text("#found") == "2 matches: 11 GiB, 73.3%"
    assert page.texts(".frame.match span") == ["conv.py:450 in _conv_forward"] * 2
    page.press("Enter")
    assert focused_frame(page) == "conv.py:450 in _conv_forward, 10 GiB, 66.7%"
    page.press("n", "ArrowUp", "ArrowUp", "Enter")
    assert focused_frame(page) == "net.py:7 in forward, 1 GiB, 6.7%"
    assert set(page.each(".frame", "it.offsetWidth")) == {width}
    page.press("Escape", "ArrowLeft")
    assert focused_frame(page) == "data.py:9 in load, 2 GiB, 13.3%"
    page.press("/", *"zz")
    assert page.text("#found") == "No match"
    page.press("Escape", "Tab", " ")
    assert "module.py:1500 in _call_impl" in page.texts(".frame span")


def test_a_tensor_from_a_stream_ordered_pool_is_not_said_to_have_grown_a_cache(show, tmp_path):
    trace = crafted.Trace()
    trace.allocate(2 * GIB, kind=crafted.POOL)
    trace.allocate(GIB, trace.stack(("/code/a.py", "f", 3)), kind=crafted.POOLED, bits=20)
    page = show(trace.save(tmp_path / "pool.cuwhy"))
    page.tab_to("#moment")
    page.press("End")
    assert ["a.py:3 in f", "PyTorch", "about 1 GiB", "50%", ""] in rows(page, "#lines")
    assert "cache" not in page.text("#lines")


def test_only_a_measured_neighbour_is_called_one(sim, show, tmp_path):
    trace = Trace()
    trace.device()
    trace.allocate(GIB, 0)
    trace.sample(beyond=12 * GIB)
    page = show(trace.save(tmp_path / "unexplained.cuwhy", status=0))
    assert legend(page)["Rest of the card's use"] == "12 GiB"
    assert page.texts(".neighbours") == []

    with sim.started("holder", 600):
        run = sim.run("creates")
    run.assert_verdict("other-process")
    (held,) = [each["bytes"] for each in run.incidents[0]["device"]["holders"] if not each["self"]]
    page = show(run.folder)
    assert page.text(".label.neighbours") == f"Neighbours {held / GIB:.3g} GiB"
    assert page.texts(".heaviest") == []

    with sim.started("holder", 1024):
        page = show(sim.run("idle").folder)
    assert re.fullmatch(r"At least [45].*GiB in use before", page.text(".label.neighbours"))


def test_another_rank_on_the_same_card_has_a_band_of_its_own(show, tmp_path):
    for rank, size in enumerate([GIB, 6 * GIB]):
        variables = traces.rank_variables(rank, 2)
        trace = Trace(100 + rank, variables=variables, late_ns=rank * 5 * SECOND)
        trace.device(uuid="GPU-shared")
        trace.allocate(size, 0)
        trace.now_ns = 10 * SECOND
        trace.sample(beyond=8 * GIB - size)
        trace.save(tmp_path / "job" / f"{rank}.cuwhy", status=0)
    page = show(tmp_path / "job")
    assert legend(page)["Others of this run"] == "0 B"
    page.tab_to("#charts")
    page.press("End")
    assert legend(page)["Others of this run"] == "6 GiB"
    assert legend(page)["Rest of the card's use"] == "1 GiB"


def test_the_theme_follows_the_system_and_the_button_and_a_phone_needs_no_scrolling(show, training):
    def brightness():
        (colour,) = page.each("body", "getComputedStyle(it).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    page = show(training, theme="dark", width=375)
    assert brightness() < 40
    assert page.value("document.documentElement.scrollWidth") <= 375
    page.tab_to("#theme")
    page.press("Enter")
    assert brightness() > 220


def test_texts_stay_text_whatever_bytes_they_hold(show, tmp_path):
    trace = traces.hostile().save(tmp_path / "<b>\udcff'.cuwhy", status=1)
    page = show(trace)
    assert page.texts("img, b") == []
    assert len(page.texts("script")) == 2
    for place in ["#verdict", "#process", "#lines", "#flame", "#incidents", "#software", "#ranks"]:
        assert HOSTILE_SHOWN[9:] in page.text(place), place
    text = (tmp_path / "page.html").read_bytes().decode()
    assert not re.search(r"[\x00-\x09\x0b-\x1f]|<img|<b>|<!--", text)


def test_the_policy_refuses_markup_and_every_request(show, training):
    page = show(training)
    attempt = "Promise.resolve().then(() => {}).then(() => 'allowed', error => error.name)"
    assert page.value(attempt.format("document.body.innerHTML = '<b>'")) == "TypeError"
    assert page.value(attempt.format("fetch('data:,')")) == "TypeError"
    page.settle()
    assert "Content Security Policy" in json.dumps(page.problems)
    page.events.clear()


def test_a_job_of_1024_ranks_fits_leads_with_the_failed_one_and_says_what_is_missing(
    show, tmp_path
):
    page = show(traces.job(tmp_path / "job", 1024, failing=517))
    assert (tmp_path / "page.html").stat().st_size < SIZE_LIMIT
    assert "rank 517" in page.text("#verdict")
    assert page.text(".heaviest code") == "train.py:41 in step_of_517"
    assert rows(page, "#ranks")[0][0] == "517"
    assert re.search(r"\d+ of 1024 processes have", page.text("#left-out"))
    page.tab_to("#ranks tbody tr")
    page.press("ArrowDown", "ArrowDown", "Enter")
    assert rows(page, "#lines")[0][0] == "train.py:41 in step_of_1"
    page.drag("#filter")
    page.press(*"999")
    page.tab_to("#ranks tbody tr")
    page.press("Enter")
    assert page.text("#own-page").endswith("node124-1999.cuwhy'")


def test_runs_stay_apart_and_the_table_sorts(show, training, tmp_path):
    for pid, size in [(1, 2 * GIB), (2, 9 * GIB), (3, GIB)]:
        trace = Trace(pid, run="later", late_ns=3600 * SECOND)
        trace.device()
        trace.allocate(size, 0)
        trace.save(tmp_path / f"{pid}.cuwhy", status=0)
    page = show(tmp_path)
    assert page.text("#verdict .pill") == read_report(training)["verdict"]["cause"]
    assert len(rows(page, "#ranks")) == 1
    page.tab_to("#run")
    page.press("Home")
    assert page.text("h1") == "No CUDA call failed"
    page.tab_to("#ranks th:nth-child(5) button")
    page.press("Enter")
    assert [row[4] for row in rows(page, "#ranks")] == ["9 GiB", "2 GiB", "1 GiB"]


def test_more_runs_than_fit_are_counted_and_the_failed_one_is_kept(show, training, tmp_path):
    for pid in range(1024):
        trace = Trace(pid, "<" * 70, run=str(pid), late_ns=(pid + 1) * 3600 * SECOND)
        trace.save(tmp_path / f"{'<' * 200}{pid}.cuwhy")
    page = show(tmp_path)
    assert (tmp_path / "page.html").stat().st_size < SIZE_LIMIT
    assert page.text(".heaviest code") == "train.py:41 in step"
    unlisted = int(re.search(r"(\d+) are not listed", page.text("#left-out"))[1])
    assert len(page.texts("#run option")) + unlisted == 1025


def test_a_full_size_trace_fits_and_keeps_its_totals(show, tmp_path):
    trace = Trace()
    lines = [("/code/" + "<" * 200 + ".py", f"{'<' * 100}{line}", line) for line in range(3000)]
    for device in range(8):
        trace.device(device, total=80 * GIB)
    for step in range(8000):
        trace.now_ns += SECOND
        stack = trace.stack(*(lines[(step * depth) % len(lines)] for depth in range(1, 9)))
        trace.allocate(MIB + step, stack, step % 11, step % 8)
        if step % 20 == 0:
            trace.fail(stack, device=step % 8, arguments="<" * 700)
    before = len(trace.parts)
    trace.allocate(1, 0)
    trace.free(1, 0)
    churn = b"".join(trace.parts[before:])
    trace.parts.append(churn * ((64 * MIB - sum(map(len, trace.parts[:before]))) // len(churn)))
    page = show(trace.save(tmp_path / "full.cuwhy", status=1))
    assert (tmp_path / "page.html").stat().st_size < SIZE_LIMIT
    assert re.search(r"\d+ smaller sites with .* left out", page.text("#lines"))
    assert re.search(r"\d+ more incidents left out", page.text("#incidents"))
    page.tab_to("#device")
    page.press("End")
    peak = sum(MIB + step for step in range(7, 8000, 8))
    assert page.each(".frame.whole", "it.getAttribute('aria-label')") == [
        f"GPU 7 · The peak, {peak / MIB:.0f} MiB, 100%"
    ]


def test_a_running_job_an_old_trace_and_traces_with_little_in_them_open(sim, show, tmp_path):
    with sim.started("idle", shim=True) as child:
        page = show(child.folder)
    assert "still running" in page.text("#process h2")
    assert "Held at the last record" in page.text("#process")
    assert len(rows(page, "#lines")) == 1
    old = ROOT / "tests/cli/traces/format-1.cuwhy"
    assert show(old).text("#verdict .pill") == read_report(old)["verdict"]["cause"]
    no_device = sim.run("creates", CUDA_VISIBLE_DEVICES="")
    assert show(no_device.folder).text("#verdict .pill") == "no-device"
    (tmp_path / "bare.cuwhy").write_bytes(old.read_bytes()[:24])
    assert "incomplete" in show(tmp_path / "bare.cuwhy").text("#verdict")


def test_without_scripts_it_still_has_the_verdict(training, tmp_path):
    plain = re.search(
        r"<noscript><pre>(.*)</pre>", write_page(tmp_path, training).read_text(), re.S
    )
    assert read_report(training)["verdict"]["summary"] in plain[1]


def test_it_does_not_go_with_json(training, tmp_path):
    done = cuwhy("report", "--json", "--html", tmp_path / "page.html", training)
    assert (done.returncode, done.stdout) == (2, "")
    assert "--html" in done.stderr and not (tmp_path / "page.html").exists()


def test_a_pools_tensors_lead_by_role_and_by_line(show, tmp_path):
    page = show(pools.leaking_run(tmp_path))
    assert page.text(".heaviest code") == "train.py:58 in main"
    assert page.texts("#roles .entry")[0] == "Weights8 GiB"
    by_role = {"Reserved": "79 GiB", "Allocated": "69 GiB", "Other tensors": "60 GiB"}
    assert legend(page).items() >= by_role.items()
    assert len(page.texts(".band.role-weights")) == 1
    page.tab_to("#split")
    page.press("ArrowDown")
    assert legend(page)["train.py:58 in main"] == "60 GiB"
    assert page.texts(".band.role-weights") == []
    assert [row[:3] for row in rows(page, "#lines")[:2]] == [
        ["train.py:58 in main", "Other tensors", "60 GiB"],
        ["reserved by PyTorch, and in no tensor", "Free in the pool", "10 GiB"],
    ]
    assert page.texts("#flame .role-weights span") == ["[Weights]"]
    assert page.texts("#segments") == []


def test_a_packaged_models_lines_show_through_folded_frames(show, tmp_path):
    page = show(pools.trainer_run(tmp_path))
    assert "40 GiB inside the model at modeling_llama.py:155" in page.text(".heaviest")
    assert "20 GiB inside the model at modeling_llama.py:240" in rows(page, "#lines")[0][0]
    assert "modeling_llama.py:155 in forward" in page.texts("#flame span")


def test_a_fragmented_pool_shows_its_segments_to_scale(show, tmp_path):
    page = show(pools.fragmented_run(tmp_path, "/w/<b>.py"))
    assert rows(page, "#segments")[1] == [
        "20 GiB",
        "",
        "10 GiB in 3 tensors",
        "<b>.py:71 in answer",
    ]
    whole, half = page.each("#segments .segments", "it.offsetWidth")
    assert whole == pytest.approx(2 * half, abs=2)
    assert show(pools.absurd_run(tmp_path)).texts("#verdict .eyebrow")
