"""MIMIC-CXR and MIMIC-CXR-JPG, as PhysioNet delivers them."""
