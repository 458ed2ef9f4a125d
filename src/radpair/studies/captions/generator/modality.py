"""The imaging modality that an English caption names."""

import re

from torch import Tensor

from radpair.studies.captions.vocabulary import words_of

NONE = -1

_OFTEN_NAMED = 0.1  # in reports, the modality seldom stands

# Of cleaned words, in which T2 is tnumber. The first that a caption has counts, so PET-CT is nuclear
# imaging, and CT angiography is CT.
_WORDS = {
    "nuclear": "(fdg)?pet(ct)?|positron|spect(ct)?|scintigra.*",
    "mr": "mr|mri|mra|mrcp|cmr|magnetic|resonance|flair|dwi|(tnumber|diffusion)weighted",
    "ct": "(md|hr|ce|cb|nc|ms)?ct|cta|ctscan|computed|computeri[sz]ed|tomogra.*",
    "ultrasound": "ultrasound|(ultra)?sonogra.*|usg|echocardiogra.*|doppler|transthoracic|transo?esophageal",
    "angiography": "(angio|arterio|veno|aorto)gra.*|dsa",
    "x-ray": "xrays?|radiograph(s|y|ic)?|cxr|roentgenogram|opg|(orthopantomo|mammo)gra.*|fluoroscop.*",
}
_PATTERNS = [re.compile(words) for words in _WORDS.values()]

MODALITIES = tuple(_WORDS)


def modality_of(text: str) -> int:
    """Its place in MODALITIES, or NONE."""
    words = set(words_of(text))
    return next((n for n, pattern in enumerate(_PATTERNS) if any(map(pattern.fullmatch, words))), NONE)


def to_name(probabilities: Tensor) -> Tensor:
    """From each image's chances that its caption names each modality. NONE where few would name any."""
    return probabilities.argmax(1).where(probabilities.sum(1) >= _OFTEN_NAMED, NONE)
