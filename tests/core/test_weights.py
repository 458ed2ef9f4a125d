import pickle
from collections import OrderedDict

import pytest
import torch
from legacy_checkpoints import MarkerWriter, save_legacy
from torch.serialization import MAGIC_NUMBER

from radpair.core.weights import load_weights

both_formats = pytest.mark.parametrize("save", [torch.save, save_legacy])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "pytorch_model.bin"


@both_formats
def test_tensors_equal_those_saved(path, save):
    shared = torch.arange(24.0).view(4, 6)
    expected = torch.nn.BatchNorm1d(3).state_dict(keep_vars=True)  # Parameters, a scalar and _metadata
    expected.update(shared=shared, tied=shared, transposed=shared.T, slice=shared[1:, 2::2])
    expected.update(empty=torch.empty(0, 2), expanded=torch.arange(3).expand(2, 3), mask=shared > 5)
    for name in ("float64", "float16", "bfloat16", "int32", "int16", "int8", "uint8"):
        expected[name] = shared.to(getattr(torch, name))
    save(expected, path)
    weights = load_weights(path)
    torch.testing.assert_close(weights, expected, atol=0, rtol=0)
    assert all(tensor.is_contiguous() and not tensor.requires_grad for tensor in weights.values())


def test_python_2_checkpoint_with_a_storage_view_matches_torch(path):
    """torch 0.3's layout: byte strings, an OrderedDict built from pairs, and _rebuild_tensor."""

    def encode(text):
        return pickle.SHORT_BINSTRING + bytes([len(text)]) + text

    view = b"(" + encode(b"8") + b"K\x02K\x03t"  # three elements from offset 2
    storage = b"(" + encode(b"storage") + b"ctorch\nFloatStorage\n" + encode(b"7") + encode(b"cuda:0")
    tensor = b"ctorch._utils\n_rebuild_tensor\n(" + storage + b"K\x06" + view + b"tQK\x01K\x02\x85K\x01\x85tR"
    contents = b"\x80\x02ccollections\nOrderedDict\n]](" + encode(b"bias") + tensor + b"ea\x85R."
    header = b"".join(pickle.dumps(value, 2) for value in (MAGIC_NUMBER, 1001, {"little_endian": True}))
    data = (6).to_bytes(8, "little") + torch.arange(6.0).numpy().tobytes()
    path.write_bytes(header + contents + pickle.dumps(["7"], 2) + data)
    expected = torch.load(path, "cpu", weights_only=False)["bias"].tolist()
    assert load_weights(path)["bias"].tolist() == expected == [3, 4]


@both_formats
def test_nested_state_dict_is_found(path, save):
    save({"epoch": 3, "model": OrderedDict(bias=torch.ones(2))}, path)
    assert load_weights(path)["bias"].tolist() == [1, 1]


@both_formats
def test_code_is_rejected_without_being_executed(path, tmp_path, monkeypatch, save):
    marker = tmp_path / "marker"
    save({"bias": torch.ones(2), "extra": MarkerWriter(marker)}, path)
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    with pytest.raises(ValueError, match=r"pytorch_model\.bin references the Python object \S*getattr"):
        load_weights(path)
    assert not marker.exists()
    torch.load(path, "cpu", weights_only=False)  # the stand-in does hold working code
    assert marker.exists()


def test_code_in_a_plain_pickle_is_not_executed(path, tmp_path):
    path.write_bytes(pickle.dumps(MarkerWriter(tmp_path / "marker")))
    with pytest.raises(ValueError, match="references the Python object"):
        load_weights(path)
    assert not (tmp_path / "marker").exists()


@both_formats
@pytest.mark.parametrize("kept_fraction", [0, 0.02, 0.99])
def test_truncated_file_is_rejected(path, save, kept_fraction):
    save({"bias": torch.ones(2000)}, path)
    path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
    with pytest.raises(ValueError, match=r"pytorch_model\.bin cannot be read .* Download it again"):
        load_weights(path)


def test_file_without_a_state_dict_is_rejected(path):
    save_legacy([torch.ones(2)], path)
    with pytest.raises(ValueError, match="holds no state dict"):
        load_weights(path)
