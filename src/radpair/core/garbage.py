"""For the processes that radpair owns, and not a user's script."""

import gc


def spare_the_collector() -> None:
    """torch's import makes a million lasting objects. Searching them for garbage costs a second or two."""
    gc.set_threshold(100_000)
