"""A policy as a Markdown file, with or without front matter."""

import re

import yaml

from shopcorpus.ingest.readers.policies.document import Page, file_reader
from shopcorpus.ingest.readers.policies.headings import underlined_headings

_SUFFIXES = (".md", ".markdown")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(\w[\w -]*:.{0,10000}?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_FENCED = re.compile(r"\s*```(?:markdown|md|text)?[ \t]*\n((?:(?!\n```).)*)\n```\s*", re.DOTALL)
_DATE_KEYS = ("validfrom", "effectivedate", "effectivefrom", "effective", "date")


def load(text: str) -> Page:
    if copied_from_a_chat := _FENCED.fullmatch(text):
        text = copied_from_a_chat[1]
    fields = {}
    if match := _FRONT_MATTER.match(text):
        text, fields = text[match.end() :], _fields(match[1])
    valid_from = next((fields[key] for key in _DATE_KEYS if key in fields), "")
    return Page(underlined_headings(text.lstrip("\n")), fields.get("title", ""), valid_from)


def _fields(front_matter: str) -> dict[str, str]:
    try:
        # This loader builds only strings, lists and dicts.
        fields = yaml.load(front_matter, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError("the front matter is not valid YAML; quote values with a colon") from error
    items = fields.items() if isinstance(fields, dict) else ()
    return {re.sub(r"[\W_]", "", key.lower()): v for key, v in items if isinstance(v, str)}


READER = file_reader("markdown", lambda s: s.suffix in _SUFFIXES, lambda s: load(s.text()))
