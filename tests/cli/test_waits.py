"""The join of ranks on many hosts, from crafted traces."""

import pytest
from crafted_ranks import QUEUED, RECEIVE, SEND, STEPS, RankTrace, stalled_grid, stalled_pipeline
from harness import cuwhy, read_report


def test_the_root_is_found_whatever_the_clocks_say(tmp_path):
    verdict = read_report(stalled_grid(tmp_path, 64, 37))["verdict"]
    assert (verdict["cause"], verdict["certain"]) == ("rank-stalled", True)
    assert (verdict["rank"], verdict["host"], verdict["line"]["line"]) == (37, "node4", 31)
    assert verdict["summary"] == (
        "7 of 8 ranks have waited 5 min in all-reduce 1,204; rank 37 never entered it"
    )
    assert "for 5 min, blocked in read of /data/7.tar" in verdict["detail"][0]
    assert verdict["detail"][2].startswith("56 more ranks wait elsewhere")


def test_a_pipeline_is_followed_to_its_last_stage(tmp_path):
    verdict = read_report(stalled_pipeline(tmp_path, 40))["verdict"]
    assert (verdict["cause"], verdict["rank"]) == ("rank-stalled", 39)


def test_a_job_that_is_ended_in_a_short_wait_has_no_stalled_rank(tmp_path):
    assert read_report(stalled_grid(tmp_path, 16, 3, seconds=4))["verdict"]["cause"] == "stopped"


def test_a_rank_without_a_trace_is_not_guessed(tmp_path):
    (stalled_grid(tmp_path, 16, 3) / "3.cuwhy").unlink()
    verdict = read_report(tmp_path)["verdict"]
    assert (verdict["cause"], verdict["certain"]) == ("collective-timeout", False)
    assert "traces of all hosts" in verdict["fix"]


def test_where_all_have_entered_alike_no_rank_is_blamed(tmp_path):
    for rank in range(2):
        trace = RankTrace(rank, 2)
        trace.communicator(1, 2, rank, STEPS, True)
        trace.stand_still(True)
        trace.save(tmp_path / f"{rank}.cuwhy")
    verdict = read_report(tmp_path)["verdict"]
    assert verdict["cause"] == "collective-timeout"
    assert "which every rank has entered alike" in verdict["summary"]


@pytest.mark.parametrize("number", [None, 0, 1, 2**62])
def test_a_communicator_may_hold_any_numbers(tmp_path, number):
    for rank in range(2):
        trace = RankTrace(rank, 2)
        side = dict.fromkeys(range(1, 18), number) | {1: 0, 3: 1, 4: 2**62, 5: rank, 14: 1}
        operations = [dict.fromkeys(range(1, 10), number) | {1: kind, 8: 1} for kind in (rank, 9)]
        trace.add(29, {1: side, 2: operations, 3: [dict.fromkeys(range(1, 6), number)]})
        trace.stand_still(True)
        trace.save(tmp_path / f"{rank}.cuwhy")
    assert len(read_report(tmp_path)["runs"][0]["communicators"]) == 1
    assert cuwhy("report", "--all", tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("message", "is_stalled"),
    [("Watchdog caught collective operation timeout", True), ("vector::at", False)],
)
def test_the_frameworks_own_timeout_ends_a_wait_early(tmp_path, message, is_stalled):
    for rank in range(2):
        trace = RankTrace(rank, 2)
        trace.communicator(1, 2, rank, STEPS - rank, rank == 0)
        trace.stand_still(rank == 0, 60, thrown=None if rank else message)
        trace.save(tmp_path / f"{rank}.cuwhy")
    verdict = read_report(tmp_path)["verdict"]
    assert (verdict["cause"], verdict["rank"]) == (
        ("rank-stalled", 1) if is_stalled else ("crash", 0)
    )


def test_a_killed_ranks_old_record_is_no_wait(tmp_path):
    for rank, entered in enumerate([STEPS, 20]):
        trace = RankTrace(rank, 2)
        trace.communicator(1, 2, rank, entered, True)
        trace.save(tmp_path / f"{rank}.cuwhy")
    told = "ranks 0-1: 1202 to 1203 collectives; rank 0 in all-reduce 1,203\n"
    assert told in cuwhy("report", tmp_path).stdout
    assert read_report(tmp_path)["runs"][0]["communicators"][0]["ranks"][1]["unfinished"] is None


def test_a_rank_whose_gpu_has_not_reached_the_collective_is_named(tmp_path):
    for rank in range(2):
        trace = RankTrace(rank, 2)
        trace.communicator(1, 2, rank, STEPS, True, last={8: QUEUED} if rank else None)
        trace.stand_still(rank == 0)
        trace.save(tmp_path / f"{rank}.cuwhy")
    verdict = read_report(tmp_path)["verdict"]
    assert (verdict["cause"], verdict["rank"]) == ("rank-stalled", 1)
    assert verdict["summary"].endswith("on rank 1, it is still queued behind other work")


def test_a_send_and_its_receive_may_disagree_on_the_size(tmp_path):
    for rank, kind, counts in (0, SEND, (1, STEPS, 0)), (1, RECEIVE, (0, 0, STEPS)):
        trace = RankTrace(rank, 2)
        trace.communicator(1, 2, rank, STEPS, True, kind, 1 - rank, [counts], {3: 8 + rank})
        trace.stand_still(True)
        trace.save(tmp_path / f"{rank}.cuwhy")
    verdict = read_report(tmp_path)["verdict"]
    assert verdict["cause"] == "collective-mismatch"
    assert sorted(each.split(" float32")[0] for each in verdict["detail"]) == [
        "rank 0: send of 8",
        "rank 1: receive of 9",
    ]
