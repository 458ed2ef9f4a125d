import os
import re
import time
from threading import Event, Thread

import pytest

from radpair.core.claims import Claim, Lost, Taken


@pytest.fixture(autouse=True)
def short_leases(monkeypatch):
    monkeypatch.setattr("radpair.core.claims.LEASE_SECONDS", 1.5)


def from_another_machine(path):
    """What its holder would leave there."""
    with Claim(path).when_free("testing"):
        mark = path.read_text()
    path.write_text(re.sub("host=.*", "host=elsewhere", mark))


def test_holders_never_overlap(tmp_path):
    (count := tmp_path / "count").write_text("0")

    def add():
        for _ in range(5):
            with Claim(tmp_path / "claim").when_free("counting"):
                before = int(count.read_text())
                time.sleep(0.01)
                count.write_text(str(before + 1))

    threads = [Thread(target=add) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert count.read_text() == "20"


def test_another_machines_claim_counts_while_it_is_touched_whatever_its_clock_says(tmp_path):
    path, ended = tmp_path / "claim", Event()
    from_another_machine(path)

    def touch():
        while not ended.wait(0.05):
            os.utime(path, (time.time() - 3600,) * 2)

    (holder := Thread(target=touch)).start()
    try:
        with pytest.raises(Taken, match="busy"), Claim(path).or_refuse("busy"):
            pass
    finally:
        ended.set()
        holder.join()
    with Claim(path).or_refuse("busy"):
        assert "elsewhere" not in path.read_text()
    assert not Claim(path).is_held()


def test_a_holder_that_was_taken_for_dead_learns_of_it(tmp_path):
    claim = Claim(path := tmp_path / "claim")
    with claim.when_free("testing"):
        path.unlink()
        with Claim(path).when_free("testing"):
            pass
        with pytest.raises(Lost):
            claim.keep()
