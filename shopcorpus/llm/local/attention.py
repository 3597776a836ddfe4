"""Attention over rows that each keep their own past, so that a batch needs no padding.

The rows' new tokens go through the model as one sequence, and only this tells them apart.
"""

from itertools import groupby
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from shopcorpus.llm.local.memory import Past

NAME = "shopcorpus_rows"


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: None,
    *,
    scaling: float,
    pasts: list[Past],
    **_: object,
) -> tuple[torch.Tensor, None]:
    """Either one row has many new tokens, or each row has one."""
    query, new, layer = query[0] * scaling, torch.cat([key, value]), module.layer_idx
    heads, count, width = query.shape
    if count > len(pasts):
        return _read(query, new, pasts[0], layer).transpose(1, 2), None
    # The query heads that share a key head become that head's queries: (row, head, query, width).
    queries = query.transpose(0, 1).reshape(count, new.shape[1], -1, width)
    owns = []
    for past, token in zip(pasts, new.unbind(2), strict=True):
        owns.append(past.own[layer, :, :, : past.filled + 1])
        owns[-1][:, :, -1] = token
    outputs, first = [], 0
    for stem, group in groupby(pasts, lambda past: past.stem):
        rows = slice(first, first := first + len(list(group)))
        if stem:
            outputs.append(_with_stem(queries[rows], owns[rows], stem.own[layer]))
        else:
            outputs += (
                scaled_dot_product_attention(row, *own.split(1), scale=1.0)
                for row, own in zip(queries[rows].split(1), owns[rows], strict=True)
            )
    return torch.cat(outputs).view(1, count, heads, width), None


def _read(query: torch.Tensor, new: torch.Tensor, past: Past, layer: int) -> torch.Tensor:
    count = query.shape[1]
    seen = past.own[layer, :, :, : past.filled + count]
    seen[:, :, -count:] = new
    if past.stem:
        seen = torch.cat([past.stem.own[layer], seen], dim=2)
    causal = query.new_full((count, seen.shape[2]), -torch.inf).triu_(len(past.tokens) + 1)
    return scaled_dot_product_attention(
        query[None], *seen.split(1), causal, scale=1.0, enable_gqa=True
    )


def _with_stem(queries: torch.Tensor, owns: list[torch.Tensor], stem: torch.Tensor) -> torch.Tensor:
    """The stem is read once for all the rows: with long tool schemas, that is most of the work."""
    rows, heads, group, width = queries.shape
    shared = stem.shape[2]
    longest = max(own.shape[2] for own in owns)
    scores = queries.new_full((heads, rows, group, shared + longest), -torch.inf)
    together = queries.transpose(0, 1).reshape(heads, -1, width)
    scores.view(heads, rows * group, -1)[..., :shared] = together @ stem[0].mT
    for row, own in enumerate(owns):
        scores[:, row, :, shared : shared + own.shape[2]] = queries[row] @ own[0].mT
    weights = scores.softmax(-1, dtype=torch.float32).to(queries.dtype)
    output = (weights.flatten(1, 2)[..., :shared] @ stem[1]).view(heads, rows, group, width)
    for row, own in enumerate(owns):
        output[:, row] += weights[:, row, :, shared : shared + own.shape[2]] @ own[1]
    return output.transpose(0, 1)


AttentionInterface.register(NAME, _attend)
