"""Twenty steps of any tasks on random pairs. Other processes import it."""

import torch
from safetensors.torch import save_file
from support import SIZES, load_settings, random_batch

from radpair.components.catalogue import ENCODERS
from radpair.core.device import Compute
from radpair.core.team import ALONE, Team
from radpair.objectives import OBJECTIVES
from radpair.training.loop import Trainer
from radpair.training.mixture import Mixture
from radpair.training.optimiser import OptimiserSettings

STEPS = 20
CASES = [*OBJECTIVES, "mlm+mfr+itm", "mlm+mfr+itm sum", "mlm+mfr+itc draw two-stream", "laptop"]


class RandomPairs:
    """The lengths differ widely, so a mean of means would be far from the true mean."""

    def __init__(self):
        self.all = random_batch([3, 40, 4, 5, 33, 2, 9, 28, 3, 6, 17, 4, 35, 8, 3, 12, 5, 21, 7])

    def __len__(self):
        return len(self.all)

    def batch(self, rows):
        return self.all.part(torch.from_numpy(rows))


def trainer(case, team=ALONE, parts=1, dropout=0.0, device="cpu", precision="fp32"):
    task_settings = load_settings("laptop", {}).tasks if case == "laptop" else {}
    case = "mlm+itm+itc sum" if task_settings else case
    names, combine, kind = (*case.split(), *("draw", "single-stream")[case.count(" ") :])
    torch.manual_seed(0)
    encoder = ENCODERS[kind](SIZES, dropout)
    encoder.team, encoder.batch_parts = team, parts
    tasks = {
        name: OBJECTIVES[name](task_settings.get(name) or OBJECTIVES[name].Settings(), SIZES)
        for name in names.split("+")
    }
    if task_settings:
        tasks["mlm"].candidate_tokens = torch.arange(0, SIZES.vocabulary, 2)
    settings = OptimiserSettings(batch=7, learning_rate=2.5e-4, warmup=0.1, weight_decay=0.01)
    compute = Compute(torch.device(device), precision, 1)
    return Trainer(encoder, tasks, RandomPairs(), settings, STEPS, 0, compute, Mixture(combine), team)


def trained(case, **options):
    one = trainer(case, **options)
    with one.compute.fixed_threads():
        one.train_until(STEPS, lambda _: None)
    return one.everything.state_dict()


def train_together(folder):
    with Team.joined(torch.device("cpu")) as team:
        for case in CASES:
            save_file(trained(case, team=team), folder / f"{case} {team.rank}")
        save_file(trained("mlm", team=team, parts=2), folder / f"parts {team.rank}")
        save_file(trained("mlm", team=team, dropout=0.3), folder / f"dropout {team.rank}")
        seen, one = [], trainer("itc", team)
        one.model.text.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
        one.step(0)
        (folder / f"samples {team.rank}").write_text(str(max(seen)))
        twins, encoder = random_batch([9]).part(torch.tensor([0, 0])), trainer("mlm", team, dropout=0.3).model
        save_file({"outputs": encoder.pooled(twins).detach()}, folder / f"twins {team.rank}")
