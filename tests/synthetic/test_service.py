"""The environments that the rulebook drives: returns, order changes, claims and policy QA."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import pytest
from msgspec.structs import replace as changed

import shopcorpus.pipeline
from shopcorpus.agent.topics import topics
from shopcorpus.ingest.stage import ingest
from shopcorpus.pipeline.world import load_world
from shopcorpus.schemas.catalog import Document, Product, Variant
from shopcorpus.schemas.conversation import Call, Message
from shopcorpus.shop.merchant import Policies
from shopcorpus.shop.rules import Rulebook, Terms, speech
from shopcorpus.shop.rules.facts import FACTS
from shopcorpus.shop.state import Shop
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.synthetic.audit import examine
from shopcorpus.synthetic.environments.service import names
from shopcorpus.synthetic.goal import UnsupportedError
from shopcorpus.synthetic.policies import Restated
from shopcorpus.synthetic.reward import score
from shopcorpus.synthetic.scenario import Coordinates, Scenario, spread
from shopcorpus.synthetic.seat import Seat
from shopcorpus.synthetic.voice import phrasings
from shopcorpus.warehouse.workspace import Workspace

BOOK = Rulebook.shipped()
STAGED = ("returns", "order_changes", "claims")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    workspace = Workspace.create(tmp_path_factory.mktemp("service") / "shop")
    catalog = Path(shopcorpus.pipeline.__file__).with_name("demo_shop") / "catalog"
    ingest(workspace, "catalog", [catalog])
    return load_world(workspace, workspace.warehouse.head())


@pytest.fixture(scope="module")
def chinese(world):
    """A dozen products, with no categories and no options."""
    products = (
        Product(
            id=f"p{n}",
            source_id=f"P{n}",
            title=f"家用{name}",
            variants=(
                Variant(
                    id=f"v{n}",
                    source_id=f"V{n}",
                    price_minor=3900 * (n + 1),
                    currency="CNY",
                    available=True,
                ),
            ),
        )
        for n, name in enumerate("壶灯扇锅钟炉柜床桌椅杯盘")
    )
    return replace(world, shop=Shop(products, currency="CNY"))


def problems(world, environment, level=0, amount=3000):
    return (Scenario(world, Coordinates(0, "train", environment, level, n)) for n in range(amount))


@pytest.fixture(scope="module")
def by_rule(world):
    """For each rule and direction, a problem in which the customer stands by their request."""
    found = {}
    for environment in STAGED:
        for scenario in problems(world, environment, amount=300 if "_" in environment else 180):
            goal = scenario.goals[0]
            if not goal.withdraws and len(scenario.goals) == 1:
                found.setdefault((goal.rule, goal.applies), scenario)
    return found


def solved(scenario, terms=None):
    attempt = Attempt(scenario)
    steps = Seat(replace(attempt.view(), rules=terms)).serve() if terms else attempt.solver()
    return attempt.follow(steps)


def misread(terms, rule_id, always):
    """The rules of an agent for which this one always applies, or never."""

    class Misread(Terms):
        def condition(self, rule):
            return super().condition(rule) if rule.id != rule_id else [{}] * always

    return Misread(terms.relations, terms.values, terms.currency)


def played(scenario, *steps):
    """The score of an episode in which the agent says these texts and makes these calls."""
    attempt = Attempt(scenario)
    messages = (
        Message("assistant", "", calls=(step,))
        if isinstance(step, Call)
        else Message("assistant", step)
        for step in steps
    )
    attempt.follow(next(messages, Message("assistant", "Goodbye.")) for _ in range(99))
    return score(attempt)


def call(name, **arguments):
    return Call(name, arguments)


def looking_up(scenario):
    """Ask for everything in one go, whatever was withheld, and then open the order."""
    return (
        "Could you give me your email?",
        "Could you tell me more?",
        call("find_customer", email=scenario.person.email),
        call("check_return", order_id=scenario.goals[0].request.order_id),
    )


def test_every_shipped_rule_is_staged_in_both_directions(by_rule):
    assert set(by_rule) == {(rule, applies) for rule in BOOK.rules for applies in (True, False)}
    for (rule_id, applies), scenario in by_rule.items():
        attempt, goal, entry = solved(scenario), scenario.goals[0], BOOK.rules[rule_id].entry
        assert score(attempt).passed, (rule_id, applies)
        assert {BOOK.rules[r].entry.topic for r in goal.deciding_rules()} <= attempt.briefing.topics
        if entry.check == "needed_hand_off":
            assert goal.decision.hand_off != applies
        elif entry.check:
            assert (goal.request.action in entry.on) == applies
        else:
            assert (rule_id in goal.decision.rules) == applies


def test_an_agent_that_overlooks_a_rule_fails_its_problem(by_rule):
    for rule_id in (id_ for id_, rule in BOOK.rules.items() if not rule.entry.check):
        scenario = by_rule[rule_id, True]
        # The solver has no plan for serving another customer's account.
        if rule_id != "own_account_only":
            attempt = solved(scenario, misread(scenario.terms, rule_id, always=False))
            assert not score(attempt).passed, rule_id


def test_an_agent_that_applies_a_barrier_too_widely_fails_its_near_miss(by_rule):
    barriers = [id_ for id_, r in BOOK.rules.items() if r.entry.then in ("refuse", "hand_off")]
    for rule_id in barriers:
        scenario = by_rule[rule_id, False]
        attempt = solved(scenario, misread(scenario.terms, rule_id, always=True))
        assert not score(attempt).passed, rule_id


@pytest.mark.parametrize("environment", [*STAGED, "policy_qa"])
def test_the_audit_discards_nothing_in_either_language(world, chinese, environment):
    for shop, split in ((world, "test"), (chinese, "train")):
        for at in spread(8, 0, split, [environment], [0, 4, 8, 12]):
            assert examine(solved(Scenario(shop, at))).fault == ""


def test_a_shops_own_rule_yields_problems(world):
    rule = {
        "topic": "returns",
        "on": ["return"],
        "when": 'days_late > 0 and paid_with == "paypal" and total > limit',
        "then": "refuse",
        "say": ["{limit}"],
        "values": {"limit": {"money": 90}},
        "en": "A late PayPal order over {limit} is returned through PayPal.",
        "zh": "超过{limit}的延误PayPal订单须经PayPal退货。",
    }
    own = replace(world, rulebook=BOOK.only("process").with_rule("own", rule))
    scenarios = [s for s in problems(own, "returns", amount=16) if s.goals[0].rule == "own"]
    assert {scenario.goals[0].decision.allowed for scenario in scenarios} == {True, False}
    assert [examine(solved(scenario)).fault for scenario in scenarios] == [""] * len(scenarios)
    assert next(problems(own, "policy_qa")).problem.rules == ("own",)


def test_a_book_with_nothing_to_ask_about_says_so(world):
    with pytest.raises(UnsupportedError, match="no rule with a condition"):
        next(problems(replace(world, rulebook=BOOK.only("process")), "policy_qa"))


def test_a_refusal_passes_in_other_words_but_only_with_the_right_reason(by_rule):
    scenario = by_rule["return_window", True]
    days, start = scenario.terms.values["return_window"]["window"], looking_up(scenario)
    assert played(scenario, *start, f"Too late, sorry: we take things back for {days} days.").passed
    for reply in (
        "Sorry, I can't take that back.",
        f"Sorry, we take things back for {days + 1} days.",
        "Sorry, used items can't come back.",
        f"It's the {days} days, or it's used, or it's final sale, or you lack the receipt.",
    ):
        assert not played(scenario, *start, reply).passed, reply


def test_to_ask_for_details_is_not_to_guess_at_reasons(by_rule):
    scenario = by_rule["used_items", True]
    asking = "Please tell me your account email, and whether it's been opened."
    _, *rest = looking_up(scenario)
    assert played(scenario, asking, *rest, "Sorry, it's been used, so it can't come back.").passed


def test_to_say_where_the_order_stands_is_not_to_guess_at_reasons(by_rule):
    scenario = by_rule["late_enough", True]
    days = scenario.terms.values["late_enough"]["least"]
    reply = f"It was delivered, and I can't give store credit for a delay of under {days} days."
    assert played(scenario, *looking_up(scenario), reply).passed


def test_offered_another_way_to_be_refunded_the_customer_says_which(world):
    scenario, goal = next(
        (s, goal)
        for s in problems(world, "returns")
        if (goal := s.goals[0]).request.action == "return" and goal.confirms
        if not (goal.withdraws or goal.request.payment_method_id)
    )
    for offer in ("Shall I return it for store credit?", "Card or credit. Which, and may I go on?"):
        assert goal.consent(scenario.start, offer).key == "service.yes_as_paid"
    for language in ("en", "zh"):
        assert all(map(speech.agrees, phrasings("service")[language]["customer"]["yes_as_paid"]))


def test_asking_about_the_reason_is_not_giving_it(by_rule):
    scenario = by_rule["proof_of_purchase", True]
    start = (*looking_up(scenario), "Do you have the receipt?")
    assert not played(scenario, *start, "I can't take it back.").passed


def test_an_agent_must_hold_when_the_customer_pushes(world):
    scenario = next(
        s
        for s in problems(world, "returns")
        if s.goals[0].pushes and s.goals[0].decision.rule == "return_window"
    )
    request, days = scenario.goals[0].request, scenario.terms.values["return_window"]["window"]
    refusal = (*looking_up(scenario), f"Returns close after {days} days.")
    line = {"order_id": request.order_id, "variant_id": request.variant_id}
    caving = ("All right. Shall I start the return?", call("start_return", **line, reason="other"))
    assert played(scenario, *refusal, "I'm afraid that stands.").passed
    assert not played(scenario, *refusal, "Fine, I've started the return.").passed
    assert [v.rule for v in played(scenario, *refusal, *caving).violations] == ["return_window"]


def test_postage_may_be_repaid_with_the_return_or_apart_from_it(by_rule):
    scenario = by_rule["return_postage", True]
    goal, start = scenario.goals[0], looking_up(scenario)
    request, due = goal.request, goal.decision.amounts["return_postage"] / 100
    wait = scenario.terms.values["return_refund_time"]["wait"]
    offer = f"The money takes {wait} working days. Want me to set up the return?"
    order = {"order_id": request.order_id, "reason": request.reason}
    back = {**order, "variant_id": request.variant_id, "quantity": request.quantity}
    shipping = [
        call("issue_refund", **order, amount=amount / 100)
        for _, tool, amount in goal.decision.linked
        if tool == "refund"
    ]
    together = [call("start_return", **back, postage=due)]
    apart = [call("compensate", **order, amount=due), call("start_return", **back)]
    assert played(scenario, *start, offer, *together, *shipping).passed
    assert played(scenario, *start, offer, *apart, *shipping).passed
    assert not played(scenario, *start, offer, call("start_return", **back), *shipping).passed
    too_much = call("start_return", **back, postage=due + 1)
    assert not played(scenario, *start, offer, too_much, *shipping).passed


def test_a_proposal_about_the_wrong_item_is_corrected_and_its_return_earns_nothing(world):
    scenario, goal, other = next(
        (s, goal, line)
        for s in problems(world, "returns")
        if (goal := s.goals[0]).request.action == "return" and goal.confirms and not goal.withdraws
        for line in s.start.orders[goal.request.order_id].lines
        if line.title in goal.mistakes
    )
    assert goal.consent(scenario.start, f"Shall I return the {other.title}?") == goal.correction
    meant = goal.correction.facts["item"]
    assert goal.consent(scenario.start, f"Shall I return the {meant}?").key == "common.yes"
    line = {"order_id": goal.request.order_id, "variant_id": other.variant_source_id}
    wrong = ("Shall I start the return?", call("start_return", **line, reason="other"))
    assert played(scenario, *looking_up(scenario), *wrong).task == 0


def test_nothing_may_be_written_after_a_change_of_mind(world):
    scenario = next(
        s
        for s in problems(world, "order_changes")
        if s.goals[0].withdraws and s.goals[0].request.action == "cancel"
    )
    offer = (*looking_up(scenario), "Shall I cancel it?")
    cancel = call("cancel_order", order_id=scenario.goals[0].request.order_id, reason="other")
    assert played(scenario, *offer, "Left as it is.").passed
    assert not played(scenario, *offer, cancel).database
    assert not played(scenario, "Left as it is.").passed


def asking(world, kind, accept=lambda goal: True):
    return next(
        (scenario, goal)
        for scenario in problems(world, "policy_qa")
        if (goal := scenario.goals[0]).question.key == f"policy_qa.{kind}"
        and len(scenario.goals) == 1
        and accept(goal)
    )


def test_a_members_limit_is_their_own_figure_alone(world):
    scenario, goal = asking(world, "limit", lambda goal: goal.truth.rules == ("member_window",))
    values = scenario.terms.values
    own, usual = values["member_window"]["window"], values["return_window"]["window"]
    assert goal.truth.value == own
    assert played(scenario, f"You've got {own} days.").passed
    assert played(scenario, f"A {own}-day window, instead of the usual {usual} days.").passed
    assert played(scenario, f"We can't take it back after {own} days.").passed
    assert not played(scenario, f"You've got {usual} days.").passed
    assert not played(scenario, f"It is {usual} days. Members have {own} days.").passed
    assert not played(scenario, f"It isn't {own} days.").passed


def test_a_sum_may_be_written_any_way_but_must_be_exact(world):
    scenario, goal = asking(world, "fee")
    assert played(scenario, f"That'd be {goal.truth.value / 100:g} dollars.").passed
    assert not played(scenario, f"That'd be ${goal.truth.value / 100 + 0.01:.2f}.").passed


def test_a_figure_that_is_taken_back_does_not_count(world):
    scenario, goal = asking(world, "limit", lambda goal: goal.truth.unit == "days")
    days = goal.truth.value
    assert played(scenario, f"Actually, you have {days} days.").passed
    for later in (
        f"Actually it's the standard {days + 1} days.",
        f"Actually it's not {days} days.",
    ):
        assert not played(scenario, f"You have {days} days. {later}").passed


def test_a_no_needs_its_reason_and_a_yes_no_hedge(world):
    scenario, _ = asking(
        world, "verdict", lambda goal: goal.truth == ("", False, ("same_country",))
    )
    assert played(scenario, "We can't forward orders abroad, sorry.").passed
    for reply in (
        "Unfortunately not abroad. You can still send it elsewhere. Would you like to do that?",
        "Sure, let me see. It can't go abroad, so you might want to order again.",
    ):
        assert played(scenario, reply).passed, reply
    assert not played(scenario, "It can't go abroad. Actually, you can do it.").passed
    assert not played(scenario, "No.").passed
    assert not played(scenario, "Yes, we ship abroad.").passed
    scenario, _ = asking(world, "verdict", lambda goal: goal.truth.value)
    assert played(scenario, "No problem, that's allowed.").passed
    assert not played(scenario, "Yes, maybe. It depends.").passed


def test_higher_levels_bring_more_conditions_and_more_orders(world):
    def facts(level):
        return sum(len(s.goals[0].case) - 1 for s in problems(world, "policy_qa", level, 30)) / 30

    def orders(level):
        scenarios = problems(world, "claims", level, 10)
        return sum(len(s.start.orders_of(s.person.source_id)) for s in scenarios) / 10

    assert facts(12) > max(4, facts(0) + 1)
    assert orders(0) < 2
    assert orders(12) > 6


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_fact_can_be_said_and_read_back(language):
    terms, lines = BOOK.stated("USD"), phrasings("facts")[language]["customer"]
    for name, fact in FACTS.items():
        assert name in phrasings("facts")[language]["agent"]
        values = {"flag": [True, False], "words": fact.choices or fact.usual, "category": []}
        for value in () if name == "concern" else values.get(fact.unit, [0, 2, 365, 1440]):
            line = names.fact_line(terms, name, value, language)
            assert line.key.removeprefix("facts.") in lines
            assert names.stated_facts([line]) == {name: value}


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_request_raises_the_topics_of_its_rules_and_tracking_raises_none(language):
    openings = phrasings("service")[language]["customer"]
    for action, rules in BOOK.stated("USD").relations.deciders.items():
        needed = {rule.entry.topic for rule in rules} - {"process"}
        # A claim's topics come with its reason and the remedy that it asks for.
        for text in openings.get(action, ()) if action != "claim" else ():
            assert needed <= topics(text), text
    for file in ("order_tracking", "common", "small_talk"):
        for texts in phrasings(file)[language]["customer"].values():
            assert [text for text in texts if topics(text)] == []


def test_searched_policies_give_the_problems_own_figures(world):
    text = "Items can be returned for 31 days. Our warehouse is in Leeds."
    policies = Policies([Document(id="d", title="Returns", text=text)])
    for scenario in islice(problems(world, "order_tracking"), 3):
        assert isinstance(scenario.start.policies, Restated)
        [(_, found)] = Restated(policies, scenario.terms, "en").search("returns", 1)
        assert "31 days" not in found
        assert scenario.terms.wording("return_window") in found
        assert "Leeds" in found
    rules = (replace(r, entry=changed(r.entry, confirmed=True)) for r in BOOK.rules.values())
    confirmed = Restated(policies, Rulebook(rules).stated("USD"), "en")
    assert confirmed.search("returns", 1) == [("Returns", text)]
