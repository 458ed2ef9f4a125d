import gzip
import io
import tarfile
import zipfile

import pytest

from radpair import RadpairError
from radpair.datasets import archives, table_formats
from radpair.datasets.archives import unpacked
from radpair.datasets.reading import read_pairs

pytestmark = pytest.mark.usefixtures("empty_cache")


def archive(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
            for name, content in files.items():
                packed.writestr(name, content)
        return path
    with tarfile.open(path, "w:gz") as packed:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            packed.addfile(info, io.BytesIO(content))
    return path


@pytest.mark.parametrize("suffix", [".zip", ".tgz"])
@pytest.mark.parametrize(
    "name", ["../../../../out.png", "a/../../out.png", "{}/out.png", "..\\out.png", "C:\\out.png"]
)
def test_no_archive_writes_outside_its_folder(tmp_path, suffix, name):
    path = archive(tmp_path / f"a{suffix}", {"ok.png": b"x", name.format(tmp_path): b"x"})
    with pytest.raises(RadpairError, match="would lie outside"):
        unpacked(path)
    assert not list(tmp_path.rglob("*.png"))


def test_a_link_is_not_followed(tmp_path):
    folder = unpacked(archive(tmp_path / "a.tgz", {"link": str(tmp_path), "link/in.png": b"x"}))
    assert (folder / "link/in.png").is_file()
    assert not (tmp_path / "in.png").exists()


@pytest.mark.parametrize("suffix", [".zip", ".tgz"])
@pytest.mark.parametrize(
    ("limit", "cause"),
    [("FREE_BYTES", "would unpack to over"), ("MAX_IMAGE_BYTES", "a file"), ("MAX_MEMBERS", "over 1 files")],
)
def test_an_oversized_archive_is_refused(tmp_path, monkeypatch, suffix, limit, cause):
    path = archive(tmp_path / f"a{suffix}", dict.fromkeys(["a.png", "b.png"], bytes(10**6)))
    monkeypatch.setattr(archives, limit, 1)
    with pytest.raises(RadpairError, match=cause):
        unpacked(path)


def test_an_oversized_table_is_refused_before_it_is_all_inflated(tmp_path, monkeypatch):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(bytes(10**6))[:-100])
    monkeypatch.setattr(table_formats, "MAX_BYTES", 10**4)
    with pytest.raises(RadpairError, match="over the limit"):
        read_pairs(tmp_path / "t.csv.gz", {})


@pytest.mark.parametrize("suffix", [".zip", ".tgz"])
def test_a_changed_archive_replaces_its_unpacked_copy_and_a_cut_one_is_an_error(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    first = unpacked(archive(path, {"a.png": b"1"}))
    assert unpacked(path) == first
    assert (unpacked(archive(path, {"a.png": bytes(range(256)) * 99})) / "a.png").stat().st_size == 256 * 99
    assert not first.exists()
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(RadpairError, match="not a whole"):
        unpacked(path)
