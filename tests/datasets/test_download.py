import hashlib
import json

import pytest
from openi_tree import pack, write_report
from support import blotches

import radpair
from radpair import RadpairError
from radpair.datasets import download


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)


@pytest.fixture
def openi(server, monkeypatch):
    write_report(server.folder, 1, ["normal"], [blotches(0)])
    pack(server.folder)
    for name in download.OPENI_FILES:
        checksum = hashlib.sha256((server.folder / name).read_bytes()).hexdigest()
        monkeypatch.setitem(download.OPENI_FILES, name, f"sha256:{checksum}")
    return server


def test_it_retries_shows_the_licence_and_leaves_usable_data(openi, tmp_path, capsys):
    openi.faults = ["error", "page", "cut"]
    radpair.download("openi", tmp_path / "d", server=openi.url)
    assert "CC BY-NC-ND 4.0" in capsys.readouterr().err
    assert sorted(path.name for path in (tmp_path / "d").iterdir()) == sorted(download.OPENI_FILES)
    assert radpair.inspect(tmp_path / "d").samples == 1
    radpair.download("openi", tmp_path / "d", server=openi.url)
    assert len(openi.requests) == 5
    (tmp_path / "usual").touch()
    assert (tmp_path / "d/NLMCXR_png.tgz").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_bad_download_leaves_nothing(openi, tmp_path):
    openi.faults = ["page"] * 4
    with pytest.raises(RadpairError, match="4 tries: the server sent a web page"):
        radpair.download("openi", tmp_path, server=openi.url)
    (openi.folder / "NLMCXR_png.tgz").write_bytes(b"other")
    with pytest.raises(RadpairError, match="SHA256 hash"):
        radpair.download("openi", tmp_path, server=openi.url)
    assert [path.name for path in tmp_path.iterdir()] == ["NLMCXR_reports.tgz"]


def test_a_users_file_is_not_overwritten(openi, tmp_path):
    (tmp_path / "NLMCXR_png.tgz").write_text("mine")
    with pytest.raises(RadpairError, match="is there already"):
        radpair.download("openi", tmp_path, server=openi.url)
    assert ((tmp_path / "NLMCXR_png.tgz").read_text(), openi.requests) == ("mine", [])


@pytest.mark.parametrize(("key", "prefix"), [("key", "md5:"), ("filename", "")])
def test_rocov2_follows_zenodos_record(server, tmp_path, key, prefix):
    file, record = (
        server.folder / "records/10821435/files/train_captions.csv",
        server.folder / "api/records/10821435",
    )
    for path in (file, record):
        path.parent.mkdir(parents=True)
    file.write_bytes(content := b"ID,Caption\na,b\n")
    listed = {key: file.name, "checksum": prefix + hashlib.md5(content).hexdigest()}
    record.write_text(json.dumps({"files": [listed]}))
    server.faults = ["error"]
    assert radpair.download("rocov2", tmp_path, server=server.url).files == [file.name]
    assert (tmp_path / file.name).read_bytes() == content

    record.write_text(json.dumps({"files": [listed | {key: "../outside"}]}))
    with pytest.raises(RadpairError, match="plain file names"):
        radpair.download("rocov2", tmp_path, server=server.url)
