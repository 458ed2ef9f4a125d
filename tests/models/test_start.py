import json
import shutil

import pytest
import torch
from legacy_checkpoints import MarkerWriter, copy_as_legacy, save_legacy
from safetensors.torch import load_file, save_file
from support import CLS, SEP, VOCABULARY, tiny_config
from transformers import (
    BertConfig,
    BertForMaskedLM,
    BertForTokenClassification,
    BertModel,
    VisualBertConfig,
    VisualBertForPreTraining,
)

from radpair import RadpairError
from radpair.core import hub
from radpair.models.encoder import JointEncoder
from radpair.models.start import ModelSettings, Start
from radpair.models.two_stream import TwoStreamEncoder

QUERY = "bert.encoder.layer.1.attention.self.query.weight"


def encoder_of(model, seed=0, pretrained=True, kind=JointEncoder):
    return model.encoder(kind, model.sizes(10, 0), seed, pretrained)


def start(name, **changes):
    return Start(
        ModelSettings(
            **{
                "start": str(name),
                "region_width": 16,
                "standardise_regions": True,
                "dropout": 0.1,
                "max_tokens": 8,
            }
            | changes
        )
    )


@pytest.fixture
def folder(tiny_bert, tmp_path):
    return shutil.copytree(tiny_bert, tmp_path / "model")


def edit_weights(folder, edit):
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    save_file(edit(tensors), folder / "model.safetensors")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda t: {k: v for k, v in t.items() if k != QUERY}, "query.weight is missing"),
        (lambda t: {k: v for k, v in t.items() if "pooler" not in k}, "pooler.dense.weight is missing"),
        (
            lambda t: {k: v for k, v in t.items() if "transform.dense" not in k},
            "transform.dense.weight is missing",
        ),
        (lambda t: t | {QUERY: torch.zeros(32, 1)}, r"shape \(32, 1\)"),
        (lambda t: t | {QUERY: t[QUERY] * torch.nan}, "not numbers"),
        (lambda t: t | {QUERY.replace("1", "7"): t[QUERY] + 1}, "layer.7.* no place"),
    ],
)
def test_a_weight_that_fails_to_load_is_an_error(folder, edit, message):
    edit_weights(folder, edit)
    with pytest.raises(RadpairError, match=message):
        start(folder)


@pytest.mark.parametrize("change", [{"model_type": "roberta"}, {"hidden_act": "relu"}, {"hidden_size": None}])
def test_other_arithmetic_is_refused(folder, change):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(RadpairError, match=next(iter(change))):
        start(folder)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "vocab.txt"])
def test_a_missing_file_is_named(folder, file):
    (folder / file).unlink()
    with pytest.raises(RadpairError, match=file):
        start(folder)


def test_a_truncated_file_is_an_error(folder):
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:9000])
    with pytest.raises(RadpairError, match="cannot be read"):
        start(folder)


def test_old_names_load(folder):
    edit_weights(folder, lambda t: t | {"bert.embeddings.LayerNorm.weight": torch.full((32,), 3.0)})
    edit_weights(
        folder,
        lambda t: {
            k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v for k, v in t.items()
        },
    )
    assert encoder_of(start(folder)).norm.weight.eq(3).all()


@pytest.mark.parametrize("kind", [BertModel, BertForMaskedLM, BertForTokenClassification])
def test_bert_loads_without_a_head_or_a_pooler(folder, kind):
    bert = kind(tiny_config(BertConfig))
    bert.save_pretrained(folder)
    encoder, embeddings = encoder_of(start(folder)), bert.base_model.embeddings
    assert encoder.text.words.weight.equal(embeddings.word_embeddings.weight)
    assert encoder.regions.position.equal(embeddings.position_embeddings.weight[0])
    assert encoder.regions.token_type.equal(embeddings.token_type_embeddings.weight[1])


def test_random_weights_follow_the_seed_and_not_the_checkpoint(tiny_bert):
    def words(model, seed, pretrained):
        return encoder_of(model, seed, pretrained).text.words.weight

    usual = start(tiny_bert)
    assert words(usual, 0, False).equal(words(start(tiny_bert, random_weights=True), 0, True))
    assert not words(usual, 0, False).equal(words(usual, 1, False))
    assert not words(usual, 0, False).equal(words(usual, 0, True))


@pytest.mark.parametrize("save", [torch.save, save_legacy])
def test_torch_checkpoint_loads_from_directory_and_hub(tiny_bert, tmp_path, monkeypatch, save):
    model = VisualBertForPreTraining(tiny_config(VisualBertConfig, visual_embedding_dim=24))
    model.config.save_pretrained(tmp_path)
    save(model.state_dict(), tmp_path / "pytorch_model.bin")
    monkeypatch.setattr(hub, "snapshot_download", lambda *_, **__: str(tmp_path))
    for name in (tmp_path, "someone/visualbert"):
        encoder = encoder_of(start(name, tokenizer=str(tiny_bert)))
        assert encoder.regions.projection.weight.equal(model.visual_bert.embeddings.visual_projection.weight)


def test_checkpoint_with_code_is_rejected(tiny_bert, tmp_path):
    directory = copy_as_legacy(tiny_bert, tmp_path / "legacy", extra=MarkerWriter(tmp_path / "marker"))
    with pytest.raises(RadpairError, match=r"legacy.*pytorch_model\.bin.*never executes.*\nmodel\.start"):
        start(directory)
    assert not (tmp_path / "marker").exists()


def test_a_model_that_will_not_download(monkeypatch):
    def refuse(*_, **__):
        raise OSError("no route to the hub\nand more detail")

    monkeypatch.setattr(hub, "snapshot_download", refuse)
    with pytest.raises(RadpairError, match=r'"someone/bert".*no route to the hub\.\n.*model\.start=FOLDER'):
        start("someone/bert")


def test_tokens_are_truncated_and_special_words_stay_text(tiny_bert):
    tokens, lengths = start(tiny_bert).tokenizer.encode(["No [MASK]", "rib " * 99], max_tokens=8)
    assert tokens.tolist() == [
        [CLS, *map(VOCABULARY.index, ["no", "[", "mask", "]"]), SEP, 0, 0],
        [CLS, *[VOCABULARY.index("rib")] * 6, SEP],
    ]
    assert lengths.tolist() == [6, 8]


def test_a_bert_with_one_token_type_loads(folder):
    bert = BertModel(tiny_config(BertConfig, type_vocab_size=1))
    bert.save_pretrained(folder)
    assert encoder_of(start(folder)).regions.token_type.equal(bert.embeddings.token_type_embeddings.weight[0])


def test_both_streams_start_from_the_checkpoint(folder):
    single, both = (encoder_of(start(folder), kind=kind) for kind in (JointEncoder, TwoStreamEncoder))
    for blocks in (both.blocks, both.image_blocks):
        torch.testing.assert_close(blocks.state_dict(), single.blocks.state_dict(), atol=0, rtol=0)
    assert both.regions.projection.weight.equal(single.regions.projection.weight)
