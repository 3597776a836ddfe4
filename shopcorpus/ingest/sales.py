"""A stored catalog outlives a sale, so its prices follow the sale's dates."""

import logging
from datetime import UTC, datetime

import pyarrow.compute as pc
from msgspec.structs import replace

from shopcorpus.plurals import counted
from shopcorpus.schemas.catalog import Product
from shopcorpus.warehouse.workspace import Workspace

log = logging.getLogger(__name__)


def reprice(workspace: Workspace, now: datetime | None = None) -> None:
    """Store the prices of the sales that have begun or ended. With none, nothing is written.

    It is a commit like an ingest's, so a version keeps the prices that it was built with.
    """
    now, head = now or datetime.now(UTC), workspace.warehouse.head()
    stored = head.columns(Product, ["variants"])
    ids = stored.filter(pc.match_substring(stored["variants"], '"sale":{'))["id"].to_pylist()
    products = head.where(Product, "id", ids) if ids else []
    if due := [product.id for product in products if _at(product, now) != product]:
        with workspace.warehouse.transaction() as transaction:
            for product in transaction.base.where(Product, "id", due):
                transaction.put(_at(product, now))
        log.info("A sale has begun or ended for %s.", counted(len(due), "product"))


def _at(product: Product, now: datetime) -> Product:
    return replace(product, variants=tuple(variant.at(now) for variant in product.variants))
