"""The LanceDB index of passages. It is derived from the warehouse and safe to delete."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa
from filelock import FileLock

from shopcorpus.knowledge_base.embedder import Embedder, ModelUnavailableError
from shopcorpus.knowledge_base.passages import policy_passages, product_passage
from shopcorpus.knowledge_base.query import KINDS, Kind, Query
from shopcorpus.schemas.catalog import Document, Product
from shopcorpus.schemas.config import KnowledgeConfig
from shopcorpus.schemas.corpus import Passage
from shopcorpus.schemas.ids import stable_id
from shopcorpus.shop.rules import Rulebook
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.workspace import Workspace

log = logging.getLogger(__name__)

_BATCH = 256
# E-mail addresses and long numbers say nothing about the topic, and pull embeddings off it.
_NOISE = re.compile(r"[\w.+-]{1,64}@[\w.-]+|#?\d{4,}", re.ASCII)

Hits = list[tuple[float, str]]
"""Scores and passage ids."""


class KnowledgeBase:
    def __init__(
        self,
        table: Any,
        passages: dict[str, Passage],
        embedder: Embedder | None,
        config: KnowledgeConfig,
    ) -> None:
        self._table = table
        self._passages = passages
        self._embedder = embedder
        self._config = config

    def prepare(self) -> None:
        """Do all indexing and learning now, so that other processes only have to read."""

    def select(
        self, queries: Sequence[Query | str], kinds: Collection[Kind] = KINDS
    ) -> list[list[Passage]]:
        """For each conversation, the passages to add now, best first. Usually there are none."""
        if not self._passages or not self._config.passages:
            return [[] for _ in queries]
        asked = [Query((query,)) if isinstance(query, str) else query for query in queries]
        cleaned = [" ".join(_NOISE.sub(" ", query.said[-1]).split()) for query in asked]
        distinct = list(dict.fromkeys(filter(None, cleaned)))
        hits = self._similar(distinct, self._embedder) if self._embedder else self._match(distinct)
        found = dict(zip(distinct, hits, strict=True))
        return [
            self._fitting(found.get(text, []), query, kinds)
            for text, query in zip(cleaned, asked, strict=True)
        ]

    def _fitting(self, hits: Hits, query: Query, kinds: Collection[Kind]) -> list[Passage]:
        chosen: list[Passage] = []
        room = self._config.max_tokens - sum(len(passage.text) // 4 for passage in query.shown)
        # Rounded and tied by id, so that the index's history cannot change the order.
        for _, id_ in sorted(hits, key=lambda hit: (-round(hit[0], 4), hit[1])):
            passage = self._passages[id_]
            if passage.kind not in kinds or passage in query.shown:
                continue
            if len(chosen) < self._config.passages and len(passage.text) // 4 <= room:
                chosen.append(passage)
                room -= len(passage.text) // 4
        return chosen

    def _similar(self, queries: list[str], embedder: Embedder) -> list[Hits]:
        hits: list[Hits] = [[] for _ in queries]
        vectors = embedder.embed(queries)
        for start in range(0, len(queries), _BATCH):
            search = self._table.search(list(vectors[start : start + _BATCH]))
            search = search.distance_type("cosine").select(["id", "_distance"])
            for row in search.limit(self._config.passages + 1).to_list():
                if (similarity := 1 - row["_distance"]) >= self._config.min_relevance:
                    hits[start + row.get("query_index", 0)].append((similarity, row["id"]))
        return hits

    def _match(self, queries: list[str]) -> Iterator[Hits]:
        for query in queries:
            # Only words, so that a customer's quotation marks are not read as query syntax.
            search = self._table.search(" ".join(re.findall(r"\w+", query)), query_type="fts")
            rows = search.select(["id", "_score"]).limit(self._config.passages + 1).to_list()
            # BM25 has no absolute scale, so relevance is judged against the best match.
            yield [(r["_score"], r["id"]) for r in rows if r["_score"] >= 0.7 * rows[0]["_score"]]


def open_knowledge_base(
    workspace: Workspace, snapshot: Snapshot, rulebook: Rulebook | None = None
) -> KnowledgeBase:
    """Bring the index in line with the snapshot, embedding only new passages."""
    import lancedb  # It takes seconds, which a refusal or a user's tool file should not wait for.

    config = workspace.config.knowledge
    policies = (policy_passages(d) for d in snapshot.rows(Document) if d.valid_to is None)
    products = (product_passage(p) for p in snapshot.rows(Product) if p.published)
    passages = {p.id: p for p in chain(chain.from_iterable(policies), products)}
    embedder = _embedder(workspace) if passages else None
    folder = workspace.root / "index"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        fields = {"id": pa.string(), "text": pa.string()}
        if embedder:
            fields["vector"] = pa.list_(pa.float32(), embedder.width)
        name = f"passages-{stable_id(embedder and config.embedding_model)}"
        table = lancedb.connect(folder).create_table(name, schema=pa.schema(fields), exist_ok=True)
        _synchronise(table, passages, embedder)
    # The table stays at this version, whatever another process then does to the index.
    return KnowledgeBase(table, passages, embedder, config)


def _embedder(workspace: Workspace) -> Embedder | None:
    if not (model := workspace.config.knowledge.embedding_model):
        return None
    folder = workspace.root / model
    try:
        return Embedder(str(folder) if folder.is_dir() else model)
    except ModelUnavailableError as error:
        log.warning("Cannot download %s, so full-text search is used instead: %s", model, error)
        return None


def _synchronise(table: Any, passages: dict[str, Passage], embedder: Embedder | None) -> None:
    indexed = set(table.search().select(["id"]).limit(None).to_arrow()["id"].to_pylist())
    if stale := indexed - passages.keys():
        table.delete(f"id IN ({', '.join(map(repr, stale))})")
    if new := [passage for passage in passages.values() if passage.id not in indexed]:
        texts = [f"{passage.title}\n{passage.text}" for passage in new]
        data = {"id": [passage.id for passage in new], "text": texts}
        if embedder:
            vectors = embedder.embed(texts).ravel()
            data["vector"] = pa.FixedSizeListArray.from_arrays(vectors, embedder.width)
        table.add(pa.table(data))
    if passages and not embedder and (new or stale or not table.list_indices()):
        from lancedb.index import FTS

        # The default tokenizer finds nothing in Chinese.
        words = FTS(base_tokenizer="icu", stem=True, remove_stop_words=True)
        table.create_index("text", config=words, replace=True)
