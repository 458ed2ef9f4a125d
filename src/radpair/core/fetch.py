"""Downloads one file, with progress and retries. It is whole and checked, or absent."""

from pathlib import Path

from radpair.core.errors import RadpairError, first_line
from radpair.core.progress import note, progress

RETRIES = 3
TIMEOUT_SECONDS = 30

_CHUNK = 2**20


def fetch(url: str, target: Path, checksum: str | None, remedy: str) -> None:
    """`checksum` is "sha256:…" or "md5:…"."""
    import pooch
    import requests

    def download(url: str, output_file: str, *_: object, **__: object) -> None:
        note(f"Downloading {url}")
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            if response.headers.get("content-type", "").startswith("text/html"):
                raise ValueError("the server sent a web page, so it may be down for maintenance")
            size = int(response.headers.get("content-length", 0))
            Path(output_file).unlink()  # pooch's temporary file is for its owner only
            with progress(target.name, size) as advance, Path(output_file).open("wb") as file:
                for chunk in response.iter_content(_CHUNK):
                    file.write(chunk)
                    advance(len(chunk) if size else 0)

    files = pooch.Pooch(
        target.parent, "", registry={target.name: checksum}, urls={target.name: url}, retry_if_failed=RETRIES
    )
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")
    try:
        files.fetch(target.name, downloader=download)
    except (ValueError, requests.RequestException) as error:
        cause = (
            "the server cannot be reached"
            if isinstance(error, requests.ConnectionError)
            else first_line(error)
        )
        raise RadpairError(f"{url} did not download in {RETRIES + 1} tries: {cause}.\n{remedy}") from error
    finally:
        logger.setLevel(level)
