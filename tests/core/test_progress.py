import time
from types import SimpleNamespace

import pytest

from radpair.core import progress


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    return clock


def test_the_estimate_leaves_out_the_time_before_the_first_progress(clock):
    pace = progress.Pace(100)
    clock.now = 50
    pace.advance(10)
    assert pace.news() == "10% after 50 s"
    clock.now = 60
    pace.advance(30)
    assert [pace.news(), pace.news()] == ["40%, about 20 s left"] * 2


def test_without_progress_the_lines_grow_rarer_until_it_comes(clock):
    pace = progress.Pace(100)
    assert [turn for turn in range(1, 41) if pace.news()] == [1, 2, 4, 8, 16, 32]
    pace.advance(1)
    assert pace.news()
    assert [turn for turn in range(1, 40) if pace.news()] == [10, 20]


def test_work_of_unknown_size_claims_no_share(clock):
    pace = progress.Pace(0)
    clock.now = 30
    pace.advance(5000)
    assert pace.news() == "30 s so far"


def test_work_that_reports_nothing_still_shows_that_it_lasts(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0.01)
    with progress.progress("Searching", 5):
        for _ in range(500):
            time.sleep(0.01)
            if said := capsys.readouterr().err:
                break
    assert said.startswith("Searching: 0% after ")
