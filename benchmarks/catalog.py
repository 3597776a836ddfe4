"""Speed and memory of the catalog readers on a generated catalog: `python benchmarks/catalog.py`.

Each format is read in a process of its own, so that its peak memory is its own.
"""

import argparse
import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from shopcorpus.ingest.detection import make_plan
from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.schemas.catalog import Product

TEXT = "A sturdy everyday piece that is easy to wash and made to last for years. " * 4

# The start of a file, one product with `{n}` for its number, and the end.
FORMATS = {
    "shopify.csv": (
        "Handle,Title,Body (HTML),Option1 Name,Option1 Value,Variant Price\n",
        f"item-{{n}},Item {{n}},<p>{TEXT}</p>,Size,M,19.90\n",
        "",
    ),
    "table.jsonl": (
        "",
        json.dumps({"id": "{n}", "title": "Item {n}", "description": TEXT, "price": 19.9}) + "\n",
        "",
    ),
    "google.xml": (
        '<rss xmlns:g="http://base.google.com/ns/1.0"><channel>\n',
        f"<item><g:id>{{n}}</g:id><title>Item {{n}}</title><description>{TEXT}</description>"
        "<g:price>19.90 USD</g:price><g:availability>in_stock</g:availability></item>\n",
        "</channel></rss>\n",
    ),
}


def measure(path: Path) -> str:
    options, start = ReadOptions(), time.process_time()
    [(reader, sources)] = make_plan("catalog", [path], options).groups.items()
    products = sum(isinstance(row, Product) for row in reader.read(sources, options))
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"{path.name}: {products:,} products, {path.stat().st_size / 2**20:,.0f} MB, "
        f"{products / seconds:,.0f} per CPU-second, peak {peak:,.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--products", type=int, default=100_000)
    parser.add_argument("--only", choices=FORMATS)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else FORMATS:
        start, product, end = FORMATS[name]
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
            path = Path(folder, name)
            with path.open("w") as file:
                file.write(start)
                file.writelines(product.replace("{n}", str(n)) for n in range(arguments.products))
                file.write(end)
            print(pool.submit(measure, path).result(), flush=True)


if __name__ == "__main__":
    main()
