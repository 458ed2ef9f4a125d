import shutil

import pytest
from huggingface_hub import snapshot_download
from legacy_checkpoints import copy_as_legacy

from radpair import RadpairError
from radpair.core import hub
from radpair.core.hub import CONFIG, PICKLE, SAFETENSORS, find_model


def test_offline_a_missing_folder_is_named_in_full_and_no_download_is_announced(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(RadpairError, match="HF_HUB_OFFLINE is set") as refusal:
        find_model("kit/start", "model.start", [SAFETENSORS], beside=[])
    assert str(tmp_path / "kit/start") in str(refusal.value)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "message"),
    [("gated/bert", r"is gated.*\n.*huggingface\.co/gated/bert"), ("private/bert", "or it is private")],
)
def test_unauthorized_download_names_the_login_command(mock_hub, tiny_bert, name, message):
    shutil.copytree(tiny_bert, mock_hub.directory / "gated/bert")
    with pytest.raises(RadpairError, match=f"{message}.*hf auth login"):
        find_model(name, "model.start", [SAFETENSORS], beside=[CONFIG])


def test_cached_pickle_does_not_replace_the_hubs_safetensors(mock_hub, tiny_bert):
    repository = copy_as_legacy(tiny_bert, mock_hub.directory / "owner/bert")
    shutil.copy(tiny_bert / SAFETENSORS, repository)
    snapshot_download("owner/bert", allow_patterns=[PICKLE, CONFIG])
    assert hub.find_weights("owner/bert", "features.backbone").file.name == SAFETENSORS


def test_pickle_only_model_is_found_again_without_a_request(mock_hub, tiny_bert):
    copy_as_legacy(tiny_bert, mock_hub.directory / "owner/bert")
    first = hub.find_weights("owner/bert", "features.backbone")
    mock_hub.requests.clear()
    assert hub.find_weights("owner/bert", "features.backbone") == first
    assert (first.file.name, mock_hub.requests) == (PICKLE, [])
