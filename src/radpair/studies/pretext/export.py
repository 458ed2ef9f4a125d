"""Writes a study's encoder as a folder that transformers' VisualBertModel loads."""

from importlib.resources import files
from pathlib import Path

from safetensors.torch import save_file

from radpair.core.errors import RadpairError
from radpair.core.files import atomic, write_json
from radpair.core.hub import CONFIG, SAFETENSORS
from radpair.models.encoder import JointEncoder
from radpair.models.weight_export import region_projection, visual_bert_config, visual_bert_weights
from radpair.runs.folder import OutputFolder
from radpair.studies.pretext.kept import find_classifier, find_encoder

FORMAT_VERSION = 1


def export_encoder(
    folder: OutputFolder, out: Path, scenario: str, variant: str | None, fine_tuned: bool, allow_flagged: bool
) -> None:
    kept = (find_classifier if fine_tuned else find_encoder)(folder, scenario, variant, allow_flagged)
    header = kept.header
    if (name := header["encoder"]["name"]) != JointEncoder.name:
        raise RadpairError(
            f"The encoder of {kept.run} is {name}, and VisualBERT has the form of {JointEncoder.name} only.\n"
            "Use radpair predict to apply its classifier."
        )
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise RadpairError(f"{out} exists, and is not an empty folder.\nChoose a new --out.")
    weights = {name.removeprefix("encoder."): weight for name, weight in kept.weights().items()}
    about = {"format_version": FORMAT_VERSION, "run": kept.run, "max_tokens": header["max_tokens"]}
    about["readout"] = header.get("readout") or folder.manifest["settings"]["finetune"].get(
        "readout", "pooler"
    )
    with atomic(out.resolve()) as partial:
        kept.tokenizer.copy_to(partial)
        write_json(partial / CONFIG, visual_bert_config(header["sizes"]))
        write_json(partial / "radpair.json", about | {"features": header["store"]})
        save_file(visual_bert_weights(weights, header["sizes"]), partial / SAFETENSORS, {"format": "pt"})
        save_file(region_projection(weights), partial / "region_projection.safetensors")
        (partial / "example.py").write_bytes((files(__package__) / "export_example.py").read_bytes())
