"""Requests become dialogues: within one export, and from one export to the next."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

import pytest

from shopcorpus.erasure import erase
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.conversation import Answer, Dialogue, Message

START = datetime(2026, 3, 3, 10, tzinfo=UTC)
PROMPT = "You are the assistant of Fernhill Tea."
CHAT = ["hi", "Hello!", "Do you sell lids?", "We do.", "In blue too?", "Yes.", "thanks", "Bye!"]
NUMBERS = count()


def turns(said):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]


def call(said, prompt=PROMPT, **more):
    """A row of Langfuse's observations. Each is later than the one made before it."""
    number, messages = next(NUMBERS), turns(said)
    return {
        "id": f"o{number}",
        "traceId": f"t{number}",
        "type": "GENERATION",
        "startTime": (START + timedelta(seconds=number)).isoformat(),
        "model": "large-1",
        "input": [{"role": "system", "content": prompt}, *messages[:-1]],
        "output": messages[-1],
    } | more


def calls(said, window=99, **more):
    ends = range(2, len(said) + 1, 2)
    return [call(said[max(0, end - window) : end], **more) for end in ends]


def score(request, value, name="user_feedback"):
    return {"id": "s", "traceId": request["traceId"], "name": name, "value": value, "source": "API"}


class Store:
    def __init__(self, workspace, folder):
        self.workspace, self._folder = workspace, folder

    def __call__(self, *files):
        paths = [self._folder / f"{next(NUMBERS)}.jsonl" for _ in files]
        for path, records in zip(paths, files, strict=True):
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return ingest(self.workspace, "logs", paths)

    @property
    def dialogues(self):
        return list(self.workspace.warehouse.head().rows(Dialogue))

    @property
    def said(self):
        spoken = ("user", "assistant")
        return sorted([m.content for m in d.messages if m.role in spoken] for d in self.dialogues)


@pytest.fixture
def store(workspace, tmp_path):
    return Store(workspace, tmp_path)


@pytest.mark.parametrize("window", [4, 6, 99])
@pytest.mark.parametrize("more", [{}, {"sessionId": "s"}, {"userId": "7"}, {"startTime": None}])
def test_requests_in_any_order_and_any_files_are_one_dialogue(store, window, more):
    said = ["Do you sell lids for the teapots?", *CHAT[3:], "Is the glaze safe for food?", "It is."]
    said[2], said[4] = "Do they come in blue as well?", "Thanks, that is good to know"
    requests = calls(said, window, **more)
    Random(window).shuffle(requests)
    store(requests[:2], requests[2:])
    assert store.said == [said]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize(("window", "more"), [(99, {}), (6, {}), (4, {"sessionId": "s"})])
def test_another_days_export_updates_the_dialogue(store, order, window, more):
    requests = calls(CHAT, window, **more)
    days = [*requests[:2], score(requests[1], False)], [*requests[2:], score(requests[3], True)]
    store(days[order[0]])
    [first] = store.dialogues
    assert store(days[order[1]]).updated == 1
    [dialogue] = store.dialogues
    assert (dialogue.id, store.said) == (first.id, [CHAT])
    liked = {m.content: m.scores[0].liked for m in dialogue.messages if m.scores}
    assert liked == {"We do.": False, "Bye!": True}
    for again in (days[:1], days[1:], days):
        assert store(*again).unchanged == 1


@pytest.mark.parametrize("more", [{}, {"sessionId": "s"}])
@pytest.mark.parametrize("order", [(0, 2, 1, 3), (3, 2, 1, 0), (0, 3, 1, 2)])
def test_exports_may_come_in_any_order(store, order, more):
    requests = calls(CHAT, **more)
    for at in order:
        store([requests[at], score(requests[at], True)])
    assert store.said == [CHAT]
    assert all(message.scores for message in store.dialogues[0].messages[2::2])


def test_feedback_that_comes_a_day_late_finds_its_turn(store):
    requests = calls(CHAT)
    store(requests)
    report = store([score(requests[1], False), score({"traceId": "unknown"}, True)])
    assert (report.updated, report.filtered, store.said) == (1, 1, [CHAT])
    assert [m.content for m in store.dialogues[0].messages if m.scores] == ["We do."]


@pytest.mark.parametrize("is_one_export", [True, False])
def test_customers_who_open_alike_stay_apart(store, is_one_export):
    chats = [CHAT[:2], CHAT, [*CHAT[:2], "Where is my parcel?", "On its way.", *CHAT[-2:]]]
    openings, *later = zip(*([*calls(chat), None, None, None][:4] for chat in chats), strict=True)
    rest = [request for step in later for request in step if request]
    for request in rest:
        request["startTime"] = request["startTime"].replace("-03T", "-04T")
    for files in [(openings, rest)] if is_one_export else [(openings,), (rest,)]:
        store(*files)
    assert store.said == sorted(chats)


def test_a_lone_greeting_is_not_taken_for_the_start_of_a_stored_chat(store):
    store(calls(CHAT))
    store(calls(CHAT[:2]))
    assert store.said == [CHAT[:2], CHAT]


@pytest.mark.parametrize("more", [{}, {"sessionId": "s"}])
@pytest.mark.parametrize("goes_on", [True, False])
def test_a_regenerated_answer_takes_the_place_of_the_first(store, more, goes_on):
    opening, worse = call(CHAT[:2], **more), call([*CHAT[:3], "Who knows."], **more)
    rest = calls(CHAT if goes_on else CHAT[:4], **more)[1:]
    store([opening, worse, score(worse, False), *rest])
    [dialogue] = store.dialogues
    reply = dialogue.messages[4]
    assert (reply.content, reply.scores, reply.rejected) == ("We do.", (), (Answer("Who knows."),))


def test_a_regenerated_opening_is_one_turn_of_its_session(store):
    store([call(["hi", "What?"], sessionId="s"), *calls(CHAT, sessionId="s")])
    assert store.said == [CHAT]


def test_an_answer_may_be_regenerated_the_next_day(store):
    store(calls([*CHAT[:3], "Who knows."], sessionId="s"))
    store(calls(CHAT, sessionId="s")[1:])
    assert store.said == [CHAT]


def test_a_prompt_that_changes_parts_nothing_and_the_last_is_kept(store):
    store([call(CHAT[:end], f"Passage {'abcd' * end}. {PROMPT}") for end in (2, 4, 6, 8)])
    assert store.said == [CHAT]
    assert store.dialogues[0].messages[0].content == f"Passage {'abcd' * 8}. {PROMPT}"


@pytest.mark.parametrize("more", [{}, {"sessionId": "s"}])
def test_a_template_around_the_question_is_not_the_customers_words(store, more):
    wrapped = "Context: lids are sold in blue and in green, at 4.50 each.\n\nQuestion: {}"
    store([call([*CHAT[:n], wrapped.format(CHAT[n]), CHAT[n + 1]], **more) for n in (0, 2, 4)])
    assert store.said[0][:4] == CHAT[:4]
    assert len(store.said) == 1


def test_passages_stay_before_the_turn_that_they_were_fetched_for(store):
    opening, second = calls(CHAT[:4], sessionId="s")
    second["input"][-1]["content"] = f"Lids cost 4.50.\nQuestion: {CHAT[2]}"
    trace = {"id": second["traceId"], "input": CHAT[2], "output": CHAT[3], "observations": [second]}
    store([opening, trace])
    store([call(CHAT[:6], sessionId="s")])
    assert store.said == [CHAT[:6]]
    assert store.dialogues[0].messages[3] == Message("system", "Lids cost 4.50.\nQuestion:")


def test_a_session_whose_requests_repeat_nothing_is_one_dialogue(store):
    said = [*CHAT[:4], "yes", "Blue?", "yes", "Done."]
    store(calls(said[:6], window=2, sessionId="s"))
    store([call(said[6:], sessionId="s")])
    assert store.said == [said]


@pytest.mark.parametrize("cut", [0, 2])
def test_responses_that_name_the_one_before_are_one_dialogue(store, cut):
    requests = calls(CHAT, window=2)
    for at, request in enumerate(requests):
        request["output"] = {
            "id": f"resp_{at}",
            "object": "response",
            "output": [request["output"]],
        }
        request["output"]["previous_response_id"] = f"resp_{at - 1}" if at else None
    for export in filter(None, (requests[:cut], requests[cut:])):
        store(export[::-1])
    assert store.said == [CHAT]


@pytest.mark.parametrize("more", [{}, {"sessionId": "s"}])
def test_a_call_that_two_libraries_recorded_is_one_turn(store, more):
    requests = calls(CHAT, **more)
    store(requests, [request | {"id": f"{request['id']} again"} for request in requests])
    assert store.said == [CHAT]


def test_a_new_chat_or_another_customer_in_a_session_is_a_dialogue_of_its_own(store):
    other = ["Where is my parcel?", "On its way."]
    chats = (CHAT, "1"), (other, "1"), (CHAT[:4], "2")
    store([request for said, user in chats for request in calls(said, sessionId="s", userId=user)])
    assert store.said == sorted(said for said, _ in chats)


@pytest.mark.parametrize("more", [{}, {"sessionId": "s"}, {"traceId": "one"}])
def test_side_calls_are_neither_dialogues_nor_turns(store, more):
    requests = []
    for end in (2, 4):
        asked = CHAT[: end - 1]
        requests += [
            call([asked[-1], "sales"], "Which team is this for?", **more),
            call([*asked, "blue lids for teapots"], "Make this fit for looking up.", **more),
            call([*asked, "Busy."], level="ERROR", **more),
            call(CHAT[:end], **more),
            call([CHAT[end - 1], '{"safe": true}'], "Is this fit to send?", **more),
            call(["User: hi\nAssistant: Hello!", "A greeting."], "Be brief.", **more),
            call([*CHAT[:end], "Summarize the conversation.", "About lids."], **more),
        ]
    report = store(requests)
    assert (store.said, report.filtered, report.rejected) == ([CHAT[:4]], 12, 12)


def test_one_word_is_a_reply_unless_its_prompt_always_gets_one(store):
    routed = [call([asked, "sales"], "Which team is this for?") for asked in ("Lids?", "Mugs?")]
    store([call(["Are you open?", "yes"]), *routed])
    assert store.said == [["Are you open?", "yes"]]


def test_a_bot_that_is_asked_once_is_not_taken_for_a_side_call(store):
    prompt = "You are our support bot. Check whether the order has shipped."
    bare = call(["Can you check if my order shipped?", "It has."])
    store([call(CHAT[2:4], prompt), bare | {"input": bare["input"][1:]}])
    assert len(store.said) == 2


def test_rows_for_each_turn_are_one_dialogue_with_each_turns_own_verdict(store):
    rows = [{"messages": turns(CHAT[:end])} for end in (6, 2, 4, 8)]
    for row in rows:
        for message in row["messages"][1:-1:2]:
            message["weight"] = 0
    rows[2]["label"] = False
    store(rows[:3])
    store(rows[3:])
    [dialogue] = store.dialogues
    assert store.said == [CHAT]
    assert [(m.content, m.flag) for m in dialogue.messages if m.flag or m.scores] == [
        ("We do.", "")
    ]
    assert (store(rows).unchanged, store.dialogues) == (1, [dialogue])


def test_rows_with_one_id_keep_each_turns_own_verdict(store):
    rows = [{"id": 1, "messages": turns(CHAT[:end]), "label": end > 2} for end in (2, 4)]
    rows[1]["messages"][1]["weight"] = 0
    store(rows)
    replies = store.dialogues[0].messages[1::2]
    assert [(m.flag, m.scores[0].liked) for m in replies] == [("", False), ("", True)]


def test_two_answers_to_one_prompt_are_both_kept_in_a_file_of_verdicts(store):
    answers = [CHAT[:2], CHAT[:4], [*CHAT[:3], "Who knows."]]
    store([{"messages": turns(said), "label": said[-1] != "Who knows."} for said in answers])
    assert store.said == answers[1:]


def test_pairs_for_one_prompt_are_all_kept_whenever_they_come(store):
    rows = [
        {"messages": turns(CHAT[:1]), "chosen": c, "rejected": "No."} for c in ("A.", "B.", "C.")
    ]
    store(rows[:2])
    store(rows[2:])
    assert (store(rows[::-1]).unchanged, len(store.said)) == (3, 3)


def test_a_prompt_that_format_1_stored_as_a_note_becomes_the_prompt(store):
    for role in ("note", "system"):
        store([{"id": 1, "messages": [{"role": role, "content": PROMPT}, *turns(CHAT[:2])]}])
    assert [m.role for m in store.dialogues[0].messages] == ["system", "user", "assistant"]


def test_erasure_takes_a_customer_named_in_a_prompt_and_spares_its_other_chats(store):
    prompt = f"{PROMPT} {'Be kind and brief. ' * 200}\nCustomer: "
    theirs = calls(CHAT[:4], prompt=prompt + "odile.varga@post.test")
    others = calls(["Where is my parcel?", "On its way."], prompt=prompt + "a guest")
    inbox = store.workspace.inbox("logs") / "traces.jsonl"
    inbox.write_text("".join(json.dumps(record) + "\n" for record in (*theirs, *others)))
    store(theirs, others)
    assert erase(store.workspace, "odile.varga@post.test").status == "erased"
    store(theirs)
    assert store.said == [["Where is my parcel?", "On its way."]]
    assert [json.loads(inbox.read_text())] == others


def test_erasure_finds_a_customer_by_a_traces_metadata(store):
    store(calls(CHAT[:4], metadata={"email": "odile.varga@post.test"}), calls(CHAT[4:6]))
    erase(store.workspace, "odile.varga@post.test")
    assert store.said == [CHAT[4:6]]
