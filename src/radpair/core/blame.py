"""Turns an exception in a user's code into one clear error, which keeps its traceback."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from radpair.core.errors import RadpairError, first_line
from radpair.core.shortage import is_disk_full, is_out_of_memory

_PACKAGE = Path(__file__).parents[1]


class PluginFailed(RadpairError):
    pass


@contextmanager
def blaming(plugins: Sequence[str]) -> Iterator[None]:
    """Also for what radpair or torch raises, since a wrong shape fails only there."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raised_in = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
        is_ours = isinstance(error, RadpairError | OSError) and raised_in.is_relative_to(_PACKAGE)
        if not plugins or is_ours or is_disk_full(error) or is_out_of_memory(error):
            raise
        raise PluginFailed(
            f"The plug-in {' or '.join(plugins)} failed{_place(error)}: "
            f"{type(error).__name__}: {first_line(error)}.\n"
            "Correct it, and try again."
        ) from error


def _place(error: BaseException) -> str:
    """The innermost line of the user's own, if there is one."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not is_library_file(Path(frame.filename))]
    return f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""


def is_library_file(file: Path) -> bool:
    """Of Python, radpair or an installed package."""
    standard = Path(traceback.__file__).parent
    installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return installed or file.name.startswith("<frozen") or any(map(file.is_relative_to, (standard, _PACKAGE)))
