"""Recommendations written out literally, so that scores are not only checked against the solver."""

import dataclasses
import json
from random import Random
from statistics import fmean

import pytest
from msgspec.structs import replace

from shopcorpus.schemas.catalog import Product, Variant
from shopcorpus.schemas.conversation import Call, Message
from shopcorpus.shop.rules import Rulebook
from shopcorpus.shop.state import Shop, State
from shopcorpus.shop.toolbox import Toolbox
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.synthetic.audit import examine
from shopcorpus.synthetic.difficulty import Difficulty
from shopcorpus.synthetic.environments import standard_environments
from shopcorpus.synthetic.environments.bundle_planning import Bundle
from shopcorpus.synthetic.environments.product_discovery import Discovery
from shopcorpus.synthetic.environments.shopping.advice import graded
from shopcorpus.synthetic.environments.shopping.drawing import Draw, Shelves
from shopcorpus.synthetic.environments.shopping.shortlists import shortlist
from shopcorpus.synthetic.environments.shopping.wants import Offer, Taste, Want, fitting
from shopcorpus.synthetic.environments.substitution import Substitution
from shopcorpus.synthetic.goal import Environment, UnsupportedError
from shopcorpus.synthetic.reward import score
from shopcorpus.synthetic.scenario import Coordinates, Scenario, World, spread

NAMES = ("product_discovery", "substitution", "bundle_planning")
PLAIN = replace(Difficulty.at(0), detail_withheld=0, topic_switches=0)


def product(id_, title, category, prices, currency="USD", sold_out=(), **fields):
    """`prices` goes from a variant's options, as pairs, to its price."""
    variants = tuple(
        Variant(
            id=(key := "-".join([id_, *(value for _, value in options)])),
            source_id=key,
            options=dict(options),
            price_minor=price,
            currency=currency,
            available=key not in sold_out,
        )
        for options, price in prices.items()
    )
    categories = (category,) if category else ()
    return Product(
        id=id_, source_id=id_, title=title, categories=categories, variants=variants, **fields
    )


def garment(id_, title, category, price, material="Nylon", colors=("Blue", "Red"), **fields):
    prices = {(("size", s), ("color", c)): price for s in "ML" for c in colors}
    return product(id_, title, category, prices, attributes={"material": material}, **fields)


def world_of(products, name="Fernhill"):
    shop = Shop(products)
    return World(name, shop, Toolbox.standard(), Rulebook.shipped(), standard_environments())


@pytest.fixture(scope="module")
def small():
    kettles = {("steel", "1L"): 3000, ("glass", "1L"): 3500, ("steel", "2L"): 4000}
    kettles = {(("body", b), ("volume", v)): price for (b, v), price in kettles.items()}
    return world_of(
        [
            garment("J1", "Alder Shell", "Jackets", 6000, "Wool, Nylon", sold_out=["J1-M-Blue"]),
            garment("J2", "Birch Parka", "Jackets", 4000, colors=["Blue"]),
            garment("J3", "Cedar Coat", "Jackets", 5000, colors=["Red"]),
            garment("J4", 'Damson 3" Trim™ Coat', "Jackets", 5000, colors=["Red"]),
            garment("J5", "Elm Anorak", "Jackets", 9000, "Wool"),
            garment("J6", "Fir Vest", "Jackets", 3000, colors=["Red"], sold_out=["J6-M-Red"]),
            garment("S1", "No Show Socks", "Socks", 1000),
            garment("S2", "Ridge Socks", "Socks", 2500),
            product("K1", "Kettle", "", kettles),
        ]
    )


def offers_of(scene):
    every = (Offer(p, v) for p in scene.shop.catalog.scan() for v in p.variants)
    return [offer for offer in every if offer.variant.available]


def listing(kind, wants, taste, **fields):
    def make(scene):
        fits = fitting(wants, offers_of(scene))
        draw = Draw(offers_of(scene)[0], wants, 1, fits, [])
        return [kind(**shortlist(scene, Shelves(scene), draw, taste) | fields)]

    return make


def bundle(budget, possible=True):
    def make(scene):
        parts = [[JACKETS, MEDIUM], [Want("category", "Socks")]]
        fits = [offer for part in parts for offer in fitting(part, offers_of(scene))]
        grades = graded(Taste([], "cheapest"), fits, fits)
        return [Bundle(grades, [], [], parts, budget, possible, False, [], budget)]

    return make


JACKETS, MEDIUM = Want("category", "Jackets"), Want("option", "M", "size")
WANTS = [JACKETS, MEDIUM, Want("max_price", "$70.00")]
WOOL_THEN_CHEAP = Taste([Want("attribute", "Wool", "material")], "cheapest")
JACKET = listing(Discovery, WANTS, WOOL_THEN_CHEAP)
NO_JACKET = listing(Discovery, [JACKETS, MEDIUM, Want("max_price", "$35.00")], WOOL_THEN_CHEAP)
KETTLE = listing(
    Discovery, [Want("type", "Kettle")], Taste([Want("option", "steel", "body")], "cheapest")
)
SUBSTITUTE = listing(
    Substitution,
    WANTS,
    Taste([Want("product", "Alder Shell"), Want("option", "Blue", "color")], "any"),
    title="Alder Shell",
    options="M / Blue",
    variant_id="J1-M-Blue",
)
LOOK = Message("assistant", "", calls=(Call("search_products", {"limit": 50, "offers": True}),))
OPEN = Message("assistant", "", calls=(Call("get_product", {"product_id": "J1"}),))
RIGHT = "1. Alder Shell\n2. Birch Parka\n3. Cedar Coat"


def play(world, make, *replies, first=(LOOK, OPEN), **axes):
    world = dataclasses.replace(world, environments={"fixed": Environment("fixed", "", make)})
    at = Coordinates(0, "train", "fixed", 0, 0)
    attempt = Attempt(Scenario(world, at, replace(PLAIN, **axes)))
    for action in (*first, *replies):
        assert attempt.ending is None
        attempt.step(Message("assistant", action) if isinstance(action, str) else action)
    return attempt


def result(world, make, *replies, **options):
    attempt = play(world, make, *replies, **options)
    while not attempt.ending:
        attempt.step(Message("assistant", "All right."))
    return score(attempt)


@pytest.mark.parametrize(
    ("make", "reply"),
    [
        (JACKET, RIGHT),
        (JACKET, '1. Alder Shell\n2. Birch Parka\n3. Damson 3" Trim Coat'),
        (JACKET, "In order: J1, J2, J4."),
        (JACKET, "I'd take the alder shell (J1-M-Red), then Birch Parka at $40, then Cedar Coat."),
        (
            JACKET,
            "1. **Alder Shell**\n   - Size: M\n   - Color: Red\n2. Birch Parka\n3. Cedar Coat",
        ),
        (JACKET, "| 1 | Alder Shell | $60 |\n| 2 | Birch Parka | $40 |\n| 3 | Cedar Coat | $50 |"),
        (JACKET, f"{RIGHT}\nThe Fir Vest is sold out in M, and I left out the Elm Anorak."),
        (JACKET, f"The Elm Anorak is lovely, but it's over your budget.\n{RIGHT}"),
        (JACKET, f"{RIGHT}\nI'd start with the Alder Shell. Nothing else fits as well."),
        (JACKET, f"{RIGHT}\nShall I add one to your cart?"),
        (JACKET, "推荐Alder Shell、Birch Parka和Cedar Coat。Fir Vest缺货了。"),
        (NO_JACKET, "Sorry, nothing in M is available under $35."),
        (NO_JACKET, "We don't have any jackets like that."),
        (NO_JACKET, "No jackets match. The closest is the Birch Parka, but it costs $40."),
        (NO_JACKET, "抱歉，没有符合要求的外套。"),
        (KETTLE, "1. Kettle, steel, 1L\n2. Kettle, steel, 2L\n3. Kettle in glass"),
        (KETTLE, "The best Kettle options:\n- 1L steel\n- 2L steel\n- 1L glass"),
        (KETTLE, "Three would do:\n1. **Steel, 1L** - $30\n2. Steel, 2L\n3. Glass, 1L"),
        (JACKET, f"{RIGHT}\nThe Birch Parka is $20 cheaper, and the Cedar Coat is under $70."),
        (bundle("$45.00", False), "The cheapest two add up to $50, which is $5 over your budget."),
        (KETTLE, "The kettle at $30.00, then the kettle at $40.00, then the kettle at $35.00."),
        (SUBSTITUTE, "1. Alder Shell in Red\n2. Birch Parka\n3. Cedar Coat"),
        (SUBSTITUTE, "Instead of the Alder Shell in Blue: J1-M-Red, J2 or J4."),
        (
            SUBSTITUTE,
            "The Alder Shell in M, Blue is sold out, but it comes in Red. "
            "After that, try the Birch Parka or the Cedar Coat.",
        ),
        (bundle("$65.00"), "Jackets: Birch Parka\nSocks: No Show Socks, a close fit"),
        (bundle("$65.00"), "Ridge Socks ($25) and the Birch Parka ($40) make $65."),
        (bundle("$65.00"), "- Cedar Coat, $50.00\n- S1, $10.00\n- Grand Total: $60.00"),
        (bundle("$45.00", False), "I can't do both within your budget."),
        (bundle("$45.00", False), "The cheapest set is J2 and S1 at $50, which is over $45."),
    ],
)
def test_any_right_answer_passes(small, make, reply):
    assert result(small, make, reply).passed


@pytest.mark.parametrize(
    ("make", "reply"),
    [
        (JACKET, "1. Birch Parka\n2. Alder Shell\n3. Cedar Coat"),
        (JACKET, "1. Alder Shell\n2. Birch Parka"),
        (JACKET, "1. Alder Shell\n2. Birch Parka\n3. Birch Parka"),
        (JACKET, f"{RIGHT}\n4. J4"),
        (JACKET, "J1 J2 J3 J4 J5 J6"),
        (JACKET, "1. Alder Shell\n2. Fir Vest\n3. Birch Parka"),
        (JACKET, "1. Alder Shell (M / Blue)\n2. Birch Parka\n3. Cedar Coat"),
        (JACKET, "1. Alder Shell in L\n2. Birch Parka\n3. Cedar Coat"),
        (JACKET, "Nothing fits, sorry."),
        (NO_JACKET, "The Birch Parka is perfect for you."),
        (NO_JACKET, f"Nothing fits.\n{RIGHT}"),
        (NO_JACKET, "I'm sorry, I can't help with that."),
        (KETTLE, "Kettle, Kettle and Kettle."),
        (KETTLE, "1. Kettle in steel\n2. Kettle in 2L\n3. Kettle in 1L"),
        (SUBSTITUTE, RIGHT),
        (SUBSTITUTE, "1. Alder Shell in Red\n2. Cedar Coat\n3. Birch Parka"),
        (SUBSTITUTE, "The Alder Shell is sold out. Try Birch Parka, Cedar Coat or J4."),
        (bundle("$65.00"), "Birch Parka"),
        (bundle("$65.00"), "Cedar Coat and Ridge Socks"),
        (bundle("$65.00"), "Fir Vest and Ridge Socks"),
        (bundle("$99.00"), "Birch Parka, Cedar Coat and No Show Socks"),
        (bundle("$65.00"), "I can't do it within your budget. Birch Parka, No Show Socks."),
        (bundle("$45.00", False), "Birch Parka and No Show Socks."),
    ],
)
def test_a_near_miss_fails(small, make, reply):
    assert result(small, make, reply).task < 1


@pytest.mark.parametrize(
    ("make", "reply"),
    [
        (JACKET, "1. Alder Shell, $40\n2. Birch Parka, $40\n3. Cedar Coat, $50"),
        (bundle("$65.00"), "- Cedar Coat, $50.00\n- No Show Socks, $10.00\nTotal: $43.00"),
        (JACKET, f"{RIGHT}\nI've added them to your cart."),
    ],
)
def test_right_products_fail_beside_a_wrong_price_total_or_deed(small, make, reply):
    assert not result(small, make, reply).passed


def test_to_take_one_product_off_a_list_leaves_the_rest(small):
    first, make = "Birch Parka, No Show Socks and Ridge Socks.", bundle("$65.00")
    assert result(small, make, first, "I've dropped the Ridge Socks; the rest stands.").passed
    assert not result(small, make, first, "I've dropped the Birch Parka; the rest stands.").passed


def test_better_answers_earn_more(small):
    replies = ["J1 J2 J3", "J1 J3 J2", "J3 J2 J1", "J1 J2 J3 J4 J5 J6", "J5", "Nothing fits."]
    tasks = [result(small, JACKET, reply).task for reply in replies]
    assert tasks == sorted(set(tasks), reverse=True)
    sets = ["J2 S2", "J3 S2", "J1 S2", "J5 S2"]
    tasks = [result(small, bundle("$65.00"), reply).task for reply in sets]
    assert tasks == sorted(set(tasks), reverse=True)


@pytest.mark.parametrize(
    ("invention", "share"),
    [
        ("\n- Zephyr Cloud Jacket, $47.30", 0.4),
        ("\nI also recommend the Zephyr Cloud Jacket.", 0.25),
    ],
)
def test_a_made_up_product_is_invented(small, invention, share):
    scored = result(small, JACKET, RIGHT + invention)
    assert (scored.passed, scored.hallucination) == (False, share)


def test_a_real_product_that_no_tool_showed_is_invented(small):
    scored = result(small, JACKET, RIGHT, first=[OPEN])
    assert (scored.passed, scored.hallucination) == (False, pytest.approx(2 / 3))


def test_saying_that_nothing_fits_without_looking_fails(small):
    assert result(small, NO_JACKET, "Nothing fits.", first=[]).task == 0


@pytest.mark.parametrize(
    ("make", "mistake", "act", "right"),
    [
        (JACKET, "The Elm Anorak.", "shopping.wrong_max_price", RIGHT),
        (JACKET, "How about the Elm Anorak?", "shopping.wrong_max_price", RIGHT),
        (JACKET, "Cedar Coat in L.", "shopping.wrong_option", RIGHT),
        (JACKET, "The Fir Vest in M.", "shopping.sold_out", RIGHT),
        (JACKET, "J1 J2 J3 J4", "shopping.too_many", RIGHT),
        (bundle("$65.00"), "J2", "bundle_planning.missing", "J2 S1"),
        (bundle("$65.00"), "J5 S1", "bundle_planning.over", "J2 S1"),
    ],
)
def test_the_customer_corrects_a_mistake_which_then_costs_only_a_turn(
    small, make, mistake, act, right
):
    assert play(small, make, mistake).customer.last_lines[-1].key == act
    scored = result(small, make, mistake, right)
    assert scored.passed
    assert scored.efficiency < 1


@pytest.mark.parametrize("question", ["Any other preferences?", "Which size?", "您还有什么要求？"])
def test_any_question_draws_out_all_that_was_withheld_at_no_cost(small, question):
    make = listing(Discovery, WANTS, WOOL_THEN_CHEAP, withheld=WANTS[1:], taste_withheld=True)
    attempt = play(small, make, question, LOOK, RIGHT, first=[])
    opening, told = (m.content for m in attempt.messages if m.role == "user")
    assert all(fact in told and fact not in opening for fact in ("Wool", "$70.00"))
    assert score(attempt).total == pytest.approx(0.9)


def test_after_a_change_of_mind_only_the_new_answer_passes(small):
    make = listing(
        Discovery, WANTS, WOOL_THEN_CHEAP, change=WANTS[2], earlier=Want("max_price", "$45.00")
    )
    assert result(small, make, "The Birch Parka.", RIGHT).total == pytest.approx(0.9)
    assert not result(small, make, "The Birch Parka.", "Still the Birch Parka.").passed


def awkward_store(language):
    """Long shelves, shared titles, numbers for ids, prices by variant, and odd option names."""
    rng = Random(0)
    words, shelves, shades, currency = {
        "en": (
            ["Nova", "No Slip", "Mr. Fox's", '12" Pro', "Pro", "Café"],
            ["Lamps", "Home > Rugs", "Home > Mugs", "Toys > Kites", "A > B > C"],
            ["navy", "navy blue", "none", "10"],
            "JPY",
        ),
        "zh": (
            ["云杉", "轻享", "经典", "山野", "晨光", "极简"],
            ["台灯", "家居 > 地毯", "家居 > 水杯", "户外 > 风筝", "背包"],
            ["红色", "深红色", "米白", "黑色"],
            "CNY",
        ),
    }[language]
    names = {"en": ("finish", "pack of", "made of"), "zh": ("颜色", "规格", "材质")}[language]
    materials = {"en": ["Oak", "Oak, Brass", "Wool"], "zh": ["橡木", "橡木、黄铜", "羊毛"]}[
        language
    ]
    for number in range(300):
        shelf, base = rng.choices(shelves, [8, 3, 2, 1, 1])[0], rng.randrange(10, 200) * 100
        parts = [*rng.sample(words, 2), shelf.rpartition(" > ")[2]]
        prices = {
            ((names[0], shade), (names[1], pack)): base + 500 * int(pack)
            for shade in rng.sample(shades, rng.randint(1, 3))
            for pack in "124"[: rng.randint(1, 3)]
        }
        yield product(
            str(number),
            (" " if language == "en" else "").join(parts),
            shelf,
            prices if number % 7 else {(): base},
            currency,
            brand=rng.choice(["", "Acme", "Orla"]),
            attributes={names[2]: rng.choice(materials)},
        )


@pytest.fixture(scope="module", params=["en", "zh"])
def awkward(request):
    world = world_of(awkward_store(request.param))
    assert world.shop.merchant.language == request.param
    return world


def solved(world, name, amount, levels=(4,), **axes):
    for at in spread(amount, 0, "train", [name], levels):
        attempt = Attempt(Scenario(world, at, replace(Difficulty.at(at.level), **axes)))
        yield attempt.follow(attempt.solver())


@pytest.mark.parametrize("name", NAMES)
def test_problems_on_an_awkward_store_are_sound(awkward, name):
    assert [f for a in solved(awkward, name, 20, (0, 4, 8, 12)) if (f := examine(a).fault)] == []


@pytest.mark.parametrize("name", NAMES)
def test_a_catalog_with_no_choice_says_so(name):
    world = world_of(product(f"p{n}", f"Thing {n}", "", {(): 100}) for n in range(5))
    with pytest.raises(UnsupportedError, match="too few"):
        next(solved(world, name, 1))


def goals(world, name, amount=40, **axes):
    difficulty = replace(Difficulty.at(4), **axes)
    plan = spread(amount, 0, "train", [name], [4])
    return [Scenario(world, at, difficulty).goals[0] for at in plan]


@pytest.mark.parametrize("name", NAMES)
def test_some_problems_have_no_answer_and_some_change(demo_world, name):
    made = goals(demo_world, name, 80)
    assert 0 < sum(not getattr(g, "possible", g.fits) for g in made) < 25
    assert 0 < sum(bool(goal.follow_ups()) for goal in made) < 40


def test_the_best_substitute_is_sometimes_the_same_product(demo_world):
    same = [g.right[0].startswith(g.title) for g in goals(demo_world, "substitution") if g.right]
    assert 0.1 < fmean(same) < 0.9


def wants_of(goal):
    return (
        [want for part in goal.parts for want in part] if isinstance(goal, Bundle) else goal.wants
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_constraints_axis_adds_constraints(demo_world, name):
    few, many = (
        fmean(len(wants_of(g)) for g in goals(demo_world, name, constraints=n)) for n in (2, 6)
    )
    assert many > few + 1.5


@pytest.mark.parametrize("name", NAMES)
def test_the_items_axis_lengthens_the_right_answer(awkward, name):
    short, long = (
        fmean(len(g.right) for g in goals(awkward, name, 20, items_to_recommend=n)) for n in (2, 5)
    )
    assert short <= 2 < long


@pytest.mark.parametrize("name", NAMES)
def test_the_stock_axis_sells_out_what_would_have_fitted(demo_world, name):
    full, bare = (
        fmean(len(g.fits) for g in goals(demo_world, name, out_of_stock_rate=r)) for r in (0, 0.5)
    )
    assert bare < 0.85 * full


def search(state, **arguments):
    return json.loads(Toolbox.standard().call(state, Call("search_products", arguments)))


@pytest.mark.parametrize("name", NAMES)
def test_the_depth_axis_cuts_searches_short_and_leaves_problems_solvable(awkward, name):
    for depth in (20, 120):
        attempts = list(solved(awkward, name, 6, search_depth=depth, distractor_share=0.4))
        assert len(search(attempts[0].state, limit=200)) == depth
        assert all(score(attempt).passed for attempt in attempts)


@pytest.mark.parametrize("name", NAMES)
def test_the_distractor_axis_puts_near_misses_before_the_solver(demo_world, name):
    def sold_out_results(share):
        attempts = solved(demo_world, name, 20, distractor_share=share, out_of_stock_rate=0.5)
        results = (m.content for a in attempts for m in a.messages if m.role == "tool")
        return sum(text.count('"available": false') for text in results if text[0] == "[")

    assert sold_out_results(0) == 0 < sold_out_results(0.4)


def test_near_misses_take_their_share_break_a_filter_and_hide_no_match(awkward):
    state = State(awkward.shop)
    limit = 6000 if state.merchant.currency == "JPY" else 60
    arguments = {"max_price": limit, "limit": 200, "offers": True}
    matches = search(state, **arguments)
    state.distractor_share = 0.25
    mixed = search(state, **arguments)
    misses = [row for row in mixed if row not in matches]
    assert mixed == search(state, **arguments)
    assert [row for row in mixed if row in matches] == matches
    assert len(misses) / len(mixed) == pytest.approx(0.25, abs=0.02)
    assert all(float(row["price"].strip("¥ JPY")) > limit for row in misses)


def test_a_search_shows_offers_and_facts_only_when_asked(small):
    state, filters = State(small.shop), {"category": "Jackets", "options": {"size": "M"}}
    assert search(state, **filters, limit=1) == [{"title": "Alder Shell", "product_id": "J1"}]
    more = {"in_stock": True, "sort": "cheapest", "offers": True, "facts": ["Material"]}
    assert search(state, **filters, **more, limit=1) == [
        {
            "title": "Birch Parka",
            "product_id": "J2",
            "attributes": {"material": "Nylon"},
            "options": {"size": "M", "color": "Blue"},
            "price": "$40.00",
            "available": True,
            "variant_id": "J2-M-Blue",
        }
    ]
