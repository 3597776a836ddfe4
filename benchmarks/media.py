"""The tokens that placeholders save, by SmolLM2's tokenizer, on the public sample files.

Usage: python benchmarks/media.py DATA

The help desks' dialogues are used as they are. The shop files hold links but no chats, so each
link is put into a short chat of ours: the customer sends it, a tool is called with it, and the
reply repeats it. ECom-Bench holds no link at all, so its ids are put into JD's link layouts.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from shopcorpus.agent.media.aci import Aci, Verbatim
from shopcorpus.agent.media.links import LINK, target
from shopcorpus.ingest.stage import ingest
from shopcorpus.llm.chat import to_chat
from shopcorpus.llm.loading import load_tokenizer
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.config import MediaConfig
from shopcorpus.schemas.conversation import Call, Dialogue, Message
from shopcorpus.schemas.orders import Order
from shopcorpus.warehouse.workspace import Workspace

TOKENIZER = load_tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct")


def rows(kind, paths, record):
    with TemporaryDirectory() as folder:
        workspace = Workspace.create(Path(folder))
        ingest(workspace, kind, paths)
        return list(workspace.warehouse.head().rows(record))


def chat(url):
    kind, id_ = target(url)
    call = Call(f"get_{kind}", {f"{kind}_id": id_} if id_ else {"url": url}, "call_1")
    return [
        Message("user", f"Could you take a look at this for me? {url}"),
        Message("assistant", "", calls=(call,)),
        Message("tool", '{"found": true}', call_id="call_1"),
        Message("assistant", f"I have looked at {url} and all is in order."),
    ]


def fetched(file):
    """A whole API response as one tool result, before the model has opened any of it."""
    payload = json.dumps(json.loads(file.read_text()), ensure_ascii=False)
    return [Message("user", "What do you have?"), Message("tool", payload)]


def samples(data):
    desks = (sorted(folder.glob("*.json")) for folder in sorted(data.glob("helpdesks/*")))
    dialogues = [d for files in desks for d in rows("logs", files, Dialogue)]
    said = [[m for m in d.messages if m.role != "note"] for d in dialogues]
    yield "help desk dialogues, as they are", said
    for name in ("helpdesks", "shopify"):
        files = (f for f in sorted((data / name).rglob("*")) if f.suffix in (".json", ".csv"))
        texts = (file.read_text().replace("\\/", "/").replace(",", " ") for file in files)
        links = sorted({url for text in texts for url in LINK.findall(text)})
        yield f"each link in {name}/", list(map(chat, links))
    bench = data / "ecom_bench"
    products = rows("catalog", [bench / "products.json"], Product)
    links = [f"https://item.jd.com/{product.source_id}.html" for product in products]
    orders = rows("orders", [bench / "orders.json"], Order)
    links += (f"https://details.jd.com/normal/item.action?orderid={o.source_id}" for o in orders)
    yield "ecom_bench/ ids as JD links", list(map(chat, links))
    responses = sorted([*data.glob("helpdesks/*/*.json"), *data.glob("shopify/*.json")])
    yield "API responses as tool results", list(map(fetched, responses))


def tokens(messages):
    return len(TOKENIZER.apply_chat_template(to_chat(messages))["input_ids"])


def main(data):
    aci = Aci(MediaConfig())
    print("| Conversations | Number | Changed | Tokens without | With | Saved | ms each |")
    for name, chats in samples(data):
        start = process_time()
        short = [aci.placeholders(messages).shown(messages) for messages in chats]
        spent = 1000 * (process_time() - start) / len(chats)
        before = [tokens(Verbatim().for_training(messages)) for messages in chats]
        after = list(map(tokens, short))
        changed = sum(a != b for a, b in zip(before, after, strict=True))
        print(
            f"| {name} | {len(chats)} | {changed} | {sum(before):,} | {sum(after):,} "
            f"| {1 - sum(after) / sum(before):.0%} | {spent:.2f} |"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
