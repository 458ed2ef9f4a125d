"""Content hashes, which give data, models and runs their identities."""

import hashlib
import json
from pathlib import Path

PLUGIN_SOURCE = "plug-in"  # in an identity, the key of the hash of a user's code


def hash_value(value: object) -> str:
    """The hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_bytes(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()
