"""What the runs of an encoder do alike: train, explain a divergence, and keep the log and the model."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from torch import nn

from radpair.core.files import write_csv
from radpair.models.storage import save_weights
from radpair.runs.run import Attempt, Run, RunDiverged, RunFailed
from radpair.studies.pretext.names import LOG_FILE, TOKENIZER_FOLDER
from radpair.studies.pretext.setup import Setup
from radpair.training.loop import Diverged, Examples, NothingToPredict, Trainer


def fit_and_log(
    run: Run,
    trainer: Trainer,
    valid: Examples,
    validations: int,
    attempt: Attempt,
    constants: Mapping[str, float] | None = None,
) -> None:
    """`constants` has what each task's validation loss must beat to have learnt anything."""
    trainer.resume(attempt.checkpoints)
    try:
        log = trainer.fit(valid, validations, attempt.advance)
    except Diverged as error:
        raise RunDiverged(
            f"{error}\n"
            f"Lower the rate, as in --set {run.stage}.learning_rate={trainer.settings.learning_rate / 10:g}."
        ) from error
    except NothingToPredict as error:
        raise RunFailed(f"{error}\nLeave the task out, or raise split.valid.") from error
    table = pd.DataFrame(log)
    table["constant_loss"] = table["task"].map(constants or {}).astype(float)
    if attempt.team.leads:
        write_csv(attempt.folder / LOG_FILE, table)


def keep_model(model: nn.Module, path: Path, setup: Setup, **about: object) -> None:
    """With all that is needed to use it away from the study."""
    settings, corpus = setup.settings, setup.corpus
    features = settings.features.model_dump(mode="json")
    if settings.features.backbone and (folder := Path(settings.features.backbone).expanduser()).exists():
        features["backbone"] = str(folder.resolve())
    encoder = {"name": setup.encoder.name, "source": setup.encoder.source}
    reading = {"max_tokens": settings.model.max_tokens, "features": features, "store": corpus.store.identity}
    save_weights(model, path, setup.sizes, encoder=encoder, **reading, **about)
    corpus.start.tokenizer.copy_to(path.with_name(TOKENIZER_FOLDER))
