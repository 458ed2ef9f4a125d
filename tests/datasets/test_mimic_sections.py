import pytest

from radpair.datasets.mimic.sections import study_text

TOP = " " * 33 + "FINAL REPORT\n EXAMINATION:  CHEST\n \n INDICATION:  ___ with cough\n \n"
RULE = " " + "_" * 70 + "\n"
BOTH = " FINDINGS: \n \n Lungs are\n clear.\n \n IMPRESSION: \n \n Normal.\n"
TEXT = "Normal. Lungs are clear."

REPORTS = {
    "usual": (TOP + BOTH, TEXT),
    "windows lines": ((TOP + BOTH).replace("\n", "\r\n"), TEXT),
    "no title": (BOTH.lstrip(), TEXT),
    "conclusion": (TOP + BOTH.replace("IMPRESSION", "CONCLUSION"), TEXT),
    "one capital": (TOP + BOTH.replace("FINDINGS", "Findings").replace("IMPRESSION", "Impression"), TEXT),
    "in one line": (TOP + " COMPARISON: ___. FINDINGS: Lungs are clear. IMPRESSION: Normal.", TEXT),
    "impression first": (TOP + " IMPRESSION: Normal.\n FINDINGS: Lungs are clear.", TEXT),
    "wet read": (" WET READ: ___ 5:10 PM\n IMPRESSION: Pneumonia?\n" + RULE + TOP + BOTH, TEXT),
    "wet read with no title after it": (" WET READ: ___ Pneumonia?\n" + RULE + BOTH, TEXT),
    "addendum above": ("   FINAL ADDENDUM\n ADDENDUM:  FINDINGS: Nodule.\n" + RULE + TOP + BOTH, TEXT),
    "addendum below": (TOP + BOTH + RULE + " ADDENDUM:  Nodule.", TEXT + " ADDENDUM: Nodule."),
    "revised": (" WET READ:\n IMPRESSION: Early.\n" + TOP.replace("REPORT", "REPORT (REVISED)") + BOTH, TEXT),
    "wet read and a rule": (" WET READ:\n IMPRESSION: Early.\n" + RULE + " IMPRESSION: Normal.", "Normal."),
    "wet read alone": (" WET READ:\n IMPRESSION: Early.\n" + BOTH, TEXT),
    "with the technique": (TOP + BOTH.replace("FINDINGS", "TECHNIQUE AND FINDINGS"), TEXT),
    "with a recommendation": (TOP + BOTH.replace("IMPRESSION", "IMPRESSION/RECOMMENDATIONS"), TEXT),
    "addendum with headers": (
        TOP + BOTH + " FINAL ADDENDUM\n IMPRESSION: Mass.",
        TEXT + " FINAL ADDENDUM IMPRESSION: Mass.",
    ),
    "notification": (TOP + BOTH + " NOTIFICATION:  Dr. ___ knows.", TEXT + " NOTIFICATION: Dr. ___ knows."),
    "clinical impression": (TOP + " CLINICAL IMPRESSION: Pneumonia.\n" + BOTH, TEXT),
    "joined": (TOP + " FINDINGS AND IMPRESSION:  All\n clear.", "All clear."),
    "joined by a slash": (TOP + " FINDINGS/IMPRESSION:  All clear.", "All clear."),
    "impression alone": (
        TOP + " IMPRESSION:  AP chest compared to ___:\n Clear.",
        "AP chest compared to ___: Clear.",
    ),
    "headings inside": (
        TOP + " FINDINGS:\n LUNGS: Clear.\n COMPRESSION: None.",
        "LUNGS: Clear. COMPRESSION: None.",
    ),
    "history inside": (
        TOP + BOTH.replace("Lungs are", "Given the\n history: lungs are"),
        "Normal. Given the history: lungs are clear.",
    ),
    "no header": (TOP + " The lungs are clear, and the findings: none.", ""),
    "only a wet read has one": (" WET READ: ___\n IMPRESSION: Clear.\n" + RULE + TOP + " Clear.", ""),
    "empty sections": (TOP + " FINDINGS:\n \n IMPRESSION:\n NOTIFICATION: None.", ""),
    **{
        word: (TOP + BOTH.replace("FINDINGS", word), TEXT)
        for word in ("FINDING", "FINDNGS", "FIDNINGS", "FINSINGS")
    },
    **{
        word: (TOP + BOTH.replace("IMPRESSION", word), TEXT)
        for word in ("IMPRESSON", "IMPRESION", "IMORESSION", "IMPRESSIONS")
    },
}


@pytest.mark.parametrize("kind", REPORTS)
def test_the_impression_comes_first_and_nothing_from_before_the_findings(kind):
    report, expected = REPORTS[kind]
    assert study_text(report) == expected
