# %% [markdown]
# # From an idea to a model
#
# `python examples/afternoon.py DATA OUT RECIPE`, or cell by cell in an editor that knows `# %%`.
# The recipe `quick` shows that it works, and `laptop` gives numbers that mean something.

# %%
import runpy
import sys
import tempfile
from pathlib import Path

import radpair
from radpair.plugin import MaskedLanguageModelling

data, out, recipe = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]  # in a notebook, write your own here


# %% The idea: hide only the first words, where a report tends to name its finding.
class OpeningWords(MaskedLanguageModelling):
    """Hide the opening of each report, and predict it from the rest and the image."""

    name = "opening"

    def prepare(self, batch, rng):
        hidden = batch.word_mask & (batch.word_mask.cumsum(1) <= self.settings.rate * batch.lengths[:, None])
        tokens = batch.tokens.masked_fill(hidden, self.sizes.mask_token)
        return batch.with_tokens(tokens).with_targets(hidden=hidden, original=batch.tokens)


radpair.check_plugin(OpeningWords)

# %% Against no pretraining, at two rates, and also where the text cannot give the labels away.
settings = {
    "scenarios": ["general", "opening"],
    "tasks.opening.rate": [0.15, 0.4],
    "evaluations": ["image-only"],
    "controls": [],
}
result = radpair.study(data, out / "study", recipe=recipe, settings=settings, plugins=[OpeningWords])
averages = result.summary.query("label == 'average'")
print(averages[["scenario", "variant", "mean", "ci_low", "ci_high"]].to_string(index=False))
print(f"Report: {result.report}")

# %% Label pairs with its classifier.
print(radpair.predict(result.folder, data, scenario="opening").table.head())

# %% Take its encoder to transformers, in a new folder each time.
folder = radpair.export(result.folder, tempfile.mkdtemp(prefix="encoder-", dir=out), scenario="opening")
features = radpair.features(data, recipe=recipe)
pairs = features.table.head()
_, pooled = runpy.run_path(str(folder / "example.py"))["encode"](
    list(pairs["text"]), *features.read(pairs["id"])
)
print(f"Pooled vectors: {tuple(pooled.shape)}")
