"""Writes something like a short chest report. It never mentions the heart."""

import numpy as np

_NEUTRAL = (
    "The trachea is central.",
    "Lung volumes are low.",
    "The lungs are well expanded.",
    "Soft tissues look normal.",
    "Stable since the last film.",
    "The upper abdomen is unremarkable.",
)
_FRACTURE = ("Left rib fracture.", "Healing fracture of the clavicle.", "A right rib fracture is seen.")
_PACEMAKER = ("A pacemaker is in place.", "Left pacemaker with one lead.")


def write_report(rng: np.random.Generator, fracture: bool, effusion: bool, pacemaker: bool) -> str:
    # Either finding may be denied, so with one "no" the words alone cannot tell which.
    opening = _state(rng, "effusion", effusion)
    sentences = [_state(rng, "scarring", rng.random() < 0.5)]
    sentences += rng.choice(_NEUTRAL, size=rng.integers(1, 3), replace=False).tolist()
    if fracture:
        sentences.append(rng.choice(_FRACTURE))
    if pacemaker:
        sentences.append(rng.choice(_PACEMAKER))
    return " ".join([opening, *rng.permutation(sentences)])


def _state(rng: np.random.Generator, finding: str, present: bool) -> str:
    return f"There is {rng.choice(['mild', 'some', 'new']) if present else 'no'} {finding}."
