"""Synthetic data in OpenI's original layout."""

import shutil

import numpy as np
from PIL import Image, ImageDraw

from radpair.datasets.synthetic.pictures import draw_chest

_XML = """<eCitation><Abstract><AbstractText Label="INDICATION">XXXX pain</AbstractText>
<AbstractText Label="FINDINGS">{}</AbstractText><AbstractText Label="IMPRESSION">{}</AbstractText></Abstract>
<MeSH>{}<automatic>Pneumonia</automatic></MeSH>{}</eCitation>"""


def write_report(folder, number, terms, images, findings="The lungs &amp; rib.", impression="There is."):
    major = "".join(f"<major>{term}</major>" for term in terms)
    parents = "".join(f'<parentImage id="CXR{number}_IM-{n}"/>' for n in range(len(images)))
    (folder / "ecgen-radiology").mkdir(parents=True, exist_ok=True)
    (folder / f"ecgen-radiology/{number}.xml").write_text(_XML.format(findings, impression, major, parents))
    (folder / "png").mkdir(exist_ok=True)
    for n, image in enumerate(images):
        image.save(folder / f"png/CXR{number}_IM-{n}.png")


def pack(folder):
    (folder / "png/Thumbs.db").write_text("litter")
    for name, root, inner in (("reports", folder, "ecgen-radiology"), ("png", folder / "png", ".")):
        shutil.move(shutil.make_archive(folder / name, "gztar", root, inner), folder / f"NLMCXR_{name}.tgz")
    for name in ("png", "ecgen-radiology"):
        shutil.rmtree(folder / name)


def frontal(rng):
    return draw_chest(rng, rng.random() < 0.3, rng.random() < 0.3).resize((64, 64))


def lateral(rng):
    """One lung field, off centre, facing either way."""
    picture = Image.new("L", (64, 64), 10)
    x, y = rng.integers(-5, 6, 2)
    ImageDraw.Draw(picture).ellipse([8 + x, y, 56 + x, 80 + y], fill=int(rng.integers(120, 170)))
    ImageDraw.Draw(picture).ellipse([14 + x, 12 + y, 44 + x, 50 + y], fill=int(rng.integers(40, 70)))
    return Image.fromarray(np.asarray(picture)[:, :: rng.choice([-1, 1])])
