"""Fills a template. Every value is escaped, so users' text stays text."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from radpair.core.files import write_text


def write_page(path: Path, template: str, **values: object) -> None:
    pages = Environment(loader=PackageLoader("radpair.reporting"), autoescape=True, undefined=StrictUndefined)
    write_text(path, pages.get_template(template).render(**values))
