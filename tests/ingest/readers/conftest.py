from pathlib import Path

import pytest

from shopcorpus.ingest.detection import make_plan
from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.orders import Customer, Order, Shipment
from shopcorpus.schemas.row import Reject

FIXTURES = Path(__file__).parents[1] / "fixtures"


class Shop:
    """What the readers make of some files, each kind of row by its source id."""

    def __init__(self, kind, paths, options):
        groups = make_plan(kind, paths, options).groups
        self.formats = [reader.name for reader in groups]
        rows = [row for reader, group in groups.items() for row in reader.read(group, options)]
        self.products, self.orders, self.customers = (
            {row.source_id: row for row in rows if isinstance(row, record)}
            for record in (Product, Order, Customer)
        )
        self.variants = {v.source_id: v for p in self.products.values() for v in p.variants}
        self.shipments = [row for row in rows if isinstance(row, Shipment)]
        self.rejects = [(row.line, row.reason) for row in rows if isinstance(row, Reject)]

    def each(self, *fields):
        """Some fields of every variant."""
        return {name: tuple(getattr(v, f) for f in fields) for name, v in self.variants.items()}


@pytest.fixture
def shop(tmp_path):
    """Reads a fixture folder by name, a path, or `text` saved as a file of the given name."""

    def read(kind, name, text=None, **options):
        path = FIXTURES / kind / name
        if text is not None:
            path = tmp_path / name
            path.write_text(text, encoding="utf-8")
        return Shop(kind, [path], ReadOptions(**options))

    return read
