import pytest
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import GPT2Config, GPT2LMHeadModel


@pytest.fixture(scope="session")
def tiny_gpt2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpt2")
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([" chest with a heart"] * 2, show_progress=False)
    tokenizer.save(str(folder / "tokenizer.json"))
    torch.manual_seed(0)
    sizes = {"vocab_size": tokenizer.get_vocab_size(), "n_embd": 32, "n_head": 4, "n_layer": 2}
    config = GPT2Config(**sizes, n_positions=96, bos_token_id=0, eos_token_id=0, initializer_range=0.1)
    GPT2LMHeadModel(config).save_pretrained(folder)
    return folder
