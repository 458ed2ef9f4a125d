import pytest
from matplotlib import rc_context

from radpair.reporting.drawing import as_address, drawing, save_figure
from radpair.reporting.study.figures import panels_of, with_legend


def saved(folder):
    with drawing():
        figure, panels = panels_of(["effusion", "mass"], "step", "loss")
        panels[0].plot([0, 1], label="mlm")
        save_figure(with_legend(figure, panels), folder / "figure.png", folder / "figure.pdf")
        return as_address(figure), (folder / "figure.pdf").read_bytes()


@pytest.mark.parametrize("default", ["figure.autolayout", "figure.constrained_layout.use"])
def test_a_users_own_layout_default_changes_no_figure(tmp_path, default):
    usual = saved(tmp_path)
    with rc_context({default: True}):
        assert saved(tmp_path) == usual
