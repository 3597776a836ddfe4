import json
from pathlib import Path

import pytest

from shopcorpus.ingest.files import find_files
from shopcorpus.ingest.reader import ReadOptions, readers
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.conversation import Dialogue

FIXTURES = Path(__file__).parents[2] / "fixtures" / "logs"


class Read(list):
    """Dialogues, with the rejects beside them."""

    @property
    def turns(self):
        return [[(m.role, m.content) for m in dialogue.messages] for dialogue in self]


@pytest.fixture
def read(tmp_path):
    """Read with one reader: its fixture, or the paths given, or `files` of name to text or JSON.

    Unless columns are mapped, each file must also be detected as that reader's.
    """

    def run(name, *paths, files=None, **options):
        for file, content in (files or {}).items():
            text = content if isinstance(content, str) else json.dumps(content)
            (tmp_path / file).write_text(text, encoding="utf-8")
            paths += (tmp_path / file,)
        sources = [Source(file) for file in find_files(paths or [FIXTURES / name])]
        for source in () if "mapping" in options else sources:
            assert next(r.name for r in readers("logs").values() if r.detect(source)) == name
        rows = list(readers("logs")[name].read(sources, ReadOptions(**options)))
        result = Read(row for row in rows if isinstance(row, Dialogue))
        result.rejects = [row for row in rows if not isinstance(row, Dialogue)]
        return result

    return run
