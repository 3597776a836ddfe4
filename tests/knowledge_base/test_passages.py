from shopcorpus.knowledge_base.passages import MAX_TOKENS, policy_passages, product_passage, tokens
from shopcorpus.schemas.catalog import Document, Product, Variant


def passages(text):
    return list(policy_passages(Document(id="d", source="p.md", title="Returns", text=text)))


def test_a_section_is_titled_with_the_headings_above_it():
    text = "# Returns\nIntro.\n## Shoes\n### Boots\n60 days.\n## Food\nNever.\n#hashtag"
    assert [(p.title, p.text) for p in passages(text)] == [
        ("Returns", "Intro."),
        ("Returns > Shoes > Boots", "60 days."),
        ("Returns > Food", "Never.\n#hashtag"),
    ]


def test_a_long_section_is_cut_between_sentences_and_loses_nothing():
    text = "".join(f"第{number}条规则适用于所有订单。" for number in range(400))
    pieces = [passage.text for passage in passages(text)]
    assert "".join(pieces) == text
    assert all(tokens(piece) <= MAX_TOKENS and piece.endswith("。") for piece in pieces)


def test_a_product_lists_its_options_and_prices():
    variants = tuple(
        Variant(
            id=s, source_id=s, options={"size": s}, price_minor=p, currency="USD", available=True
        )
        for s, p in [("S", 900), ("M", 1250)]
    )
    product = Product(id="p", source_id="p", title="Tee", description="Soft.", variants=variants)
    assert product_passage(product).text == "Soft.\nsize: S, M; price: $9.00 to $12.50"
