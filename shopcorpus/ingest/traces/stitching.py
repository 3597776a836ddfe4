"""Joins the requests that repeat one chat's history into one dialogue.

A request follows the one whose reply is the last in its history. That makes trees, whose branches
are regenerated answers, or other customers who began with the same words.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.traces.calls import left_out
from shopcorpus.ingest.traces.marks import SIZE, is_spoken, mark, marks_of
from shopcorpus.ingest.traces.spool import Spool
from shopcorpus.ingest.traces.story import Story, with_rejected
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.row import Reject, Row

_WINDOWS = (4, 3, 2)
"""How many last messages a chat is looked up by, where its history slides."""
_TRIED = 30
"""Chats with the same ending that a request is compared with."""
_TELLING = 20
"""Characters of a customer's that two chats hardly share by chance."""
_RETRY = 600
"""Seconds within which the same opening from the same customer is a retry."""


class _Request(Struct, eq=False, gc=False):
    place: int
    trace: str
    """Empty for a row of a file of chats, in which an answer is never a regenerated one."""
    session: str
    user: str
    time: float
    said: bytes
    """The marks of what was spoken, and last that of its reply, which may be a call."""
    turns: int
    """The customer's messages."""
    is_telling: bool
    call: bytes
    """The mark of the call whose result it was given last, if any."""
    replies: tuple[int, ...]
    """How many marks there are up to each of the last earlier replies, latest first."""
    order: int = 0
    shared: int = 0
    """How many of its marks the request before it also has."""
    before: "_Request | None" = None
    after: "list[_Request] | None" = None
    instead_of: "tuple[_Request, ...]" = ()
    """The other answers to the same words."""
    grows: bool = False
    """Whether the customer wrote again after it."""
    latest: int = 0
    is_done: bool = False


class Stitcher:
    def __init__(self, platform: str, options: ReadOptions) -> None:
        self._platform, self._options = platform, options
        self._spool = Spool(Dialogue)
        self._requests: list[_Request] = []
        self._endings: dict[int, list[_Request]] = defaultdict(list)
        self._named: set[str] = set()

    def close(self) -> None:
        self._spool.close()

    def add(self, chat: Dialogue, session: str | None = None) -> None:
        """A request with its reply. `session` is None for a row of a file of chats."""
        scope = session or chat.customer_id or ""
        steps = [m for m in chat.messages if m.role in ("user", "assistant")]
        spoken = [m for m in steps[:-1] if is_spoken(m)]
        replies = [at + 1 for at, m in enumerate(spoken) if m.role == "assistant"]
        asked = [m.content for m in spoken if m.role == "user"]
        is_fed = len(steps) > 1 and bool(steps[-2].calls)
        request = _Request(
            self._spool.put(chat),
            "" if session is None else chat.source_id,
            session or "",
            chat.customer_id or "",
            chat.started_at.timestamp() if chat.started_at and session is not None else 0,
            b"".join(mark(m, scope) for m in (*spoken, *steps[-1:])),
            len(asked),
            sum(map(len, asked[:-1] or asked)) >= _TELLING,
            mark(steps[-2], scope) if is_fed else b"",
            tuple(replies[::-1][:8]),
        )
        self._requests.append(request)

    def dialogues(self) -> Iterator[Row]:
        requests = sorted(self._requests, key=lambda r: (r.time, len(r.said), not r.call))
        self._link(requests)
        chains: dict[object, list[list[_Request]]] = defaultdict(list)
        # The second round finds those that follow each other in a ring.
        for first in (*(r for r in requests if not r.before), *requests):
            starts = [] if first.is_done else [first]
            while starts:
                chain, dropped = _followed(starts.pop(), starts)
                yield from self._regenerated(dropped)
                head = chain[0]
                owner = (head.session or head.user or head.trace) if head.trace else head
                chains[owner].append(chain)
        for own in sorted(chains.values(), key=lambda own: own[0][0].place):
            kept, dropped = _sittings(sorted(own, key=lambda chain: chain[0].order))
            yield from self._regenerated(dropped)
            yield from map(self._dialogue, kept)

    def _link(self, requests: list[_Request]) -> None:
        """Without times, a request may come before the one that it follows."""
        for order, request in enumerate(requests):
            request.order = request.latest = order
            if not request.time:
                self._offer(request)
        for request in requests:
            if before := self._find(request):
                request.before, before.after = before, before.after or []
                before.after.append(request)
            if request.time:
                self._offer(request)
        self._endings.clear()
        for request in reversed(requests):
            if before := request.before:
                before.latest = max(before.latest, request.latest)
                before.grows |= request.grows or bool(_asked(request))

    def _offer(self, request: _Request) -> None:
        said = request.said
        keys = {hash(said), *(hash((said[-size * SIZE :],)) for size in (*_WINDOWS, 1))}
        if request.session:
            keys.add(hash((request.session, said[-2 * SIZE : -SIZE])))
        for key in keys:
            self._endings[key].append(request)

    def _find(self, request: _Request) -> _Request | None:
        """One that nothing follows yet comes first: it is another customer's same opening."""
        histories = [request.said[:-SIZE] + request.call] if request.call else []
        histories += (request.said[: count * SIZE] for count in request.replies)
        for history in histories:
            if not request.session and hash((history[-SIZE:],)) not in self._endings:
                continue
            taken = None
            for other in self._fitting(request, history):
                request.shared = len(history) // SIZE
                if not other.after:
                    return other
                taken = taken or other
            if taken:
                return taken
        return None

    def _fitting(self, request: _Request, history: bytes) -> Iterator[_Request]:
        """The requests whose chat may be this history, likeliest first."""
        if exact := [other for other in self._ending(history, request) if other.said == history]:
            yield from exact
            return
        size, is_known = len(history) // SIZE, bool(request.session or request.user)
        for window in dict.fromkeys(min(size, window) for window in _WINDOWS):
            for other in self._ending((history[-window * SIZE :],), request):
                is_long = min(len(history), len(other.said)) > 2 * SIZE
                is_enough = is_known or is_long or (request.trace and request.is_telling)
                if is_enough and _overlap(history, other.said):
                    yield other
        # The customer's last message may have had a template around it, which history lacks.
        for other in self._ending((history[-SIZE:],), request) if request.trace else ():
            is_alike = _overlap(history[: -2 * SIZE], other.said[: -2 * SIZE])
            if is_alike and (is_known or self._wraps(other, request, size)):
                yield other
        # A bot may edit a reply before it shows and stores it.
        if request.session and size > 1:
            yield from self._ending((request.session, history[-2 * SIZE : -SIZE]), request)

    def _ending(self, key: object, request: _Request) -> Iterator[_Request]:
        others = self._endings.get(hash(key), [])
        while len(others) > 1 and others[-1].after and others[-2].after:
            others.pop()  # Or those that nothing follows would sink out of reach.
        for other in islice(reversed(others), _TRIED):
            is_stranger = request.user and other.user and request.user != other.user
            if other is not request and other.before is not request and not is_stranger:
                yield other

    def _wraps(self, other: _Request, request: _Request, size: int) -> bool:
        chats = (self._spool.get(own.place) for own in (other, request))
        theirs, ours = (list(filter(is_spoken, chat.messages)) for chat in chats)
        if size < 2 or len(theirs) < 2 or len(ours) < size:
            return False
        words, around = ours[size - 2].content, theirs[-2].content
        return words in around and len(around) > len(words) + 2 * _TELLING

    def _regenerated(self, requests: list[_Request]) -> Iterator[Reject]:
        return (left_out("the answer was regenerated", self._spool.get(r.place)) for r in requests)

    def _dialogue(self, chain: list[_Request]) -> Dialogue:
        head, story = chain[0], Story()
        if len(chain) == 1 and not head.trace and not self._options.source_name:
            chat = self._spool.get(head.place)  # Most rows stand alone, and have their marks.
            return replace(chat, marks=marks_of(chat.messages, head.said))
        for previous, request in zip([None, *chain], chain, strict=False):
            follows = previous is not None and request.before is previous
            chat = self._spool.get(request.place)
            chat = with_rejected(chat, [self._spool.get(r.place) for r in request.instead_of])
            shared = request.shared if follows else 0
            story.add(chat, shared, after_call=shared * SIZE == len(request.said))
        chat = story.dialogue(self._options.source_name + (head.session or head.user))
        if not head.trace:
            return chat
        # A session may hold several chats, and a trace several customers.
        name = head.session or head.trace
        name = f"{name} {story.first.id}" if name in self._named else name
        self._named.add(name)
        id_ = self._options.row_id(self._platform, name)
        origins = {origin for message in chat.messages for origin in message.origins}
        chat = replace(chat, id=id_, source_id=name, origins=tuple(sorted({*origins, id_})))
        return replace(chat, source=story.first.source, line=story.first.line)


def _overlap(one: bytes, other: bytes) -> bool:
    return one.endswith(other) or other.endswith(one)


def _followed(first: _Request, starts: list[_Request]) -> tuple[list[_Request], list[_Request]]:
    """The chat from here on, and the answers that it gave up. Other chats go into `starts`."""
    chain, dropped = [first], []
    first.is_done = True
    while rivals := [request for request in chain[-1].after or () if not request.is_done]:
        best = max(rivals, key=lambda request: (request.grows, request.latest))
        for rival in (rival for rival in rivals if rival is not best):
            is_again = rival.session or _asked(rival) == _asked(best)
            if rival.trace and is_again and not rival.grows:
                dropped += _with_all_after(rival)
                best.instead_of += (rival,) if _asked(rival) == _asked(best) else ()
            else:
                starts.append(rival)
        best.is_done = True
        chain.append(best)
    return chain, dropped


def _asked(request: _Request) -> bytes:
    return request.said[request.shared * SIZE : -SIZE]


def _with_all_after(first: _Request) -> list[_Request]:
    found = [first]
    for request in found:
        request.is_done = True
        found += (later for later in request.after or () if not later.is_done)
    return found


def _sittings(chains: list[list[_Request]]) -> tuple[list[list[_Request]], list[_Request]]:
    """One session's or customer's chats, and the openings that were tried again."""
    kept: list[list[_Request]] = []
    dropped: list[_Request] = []
    for chain in chains:
        if kept and _is_retry(kept[-1], chain):
            if kept[-1][0].grows:
                dropped += chain
                continue
            chain[0].instead_of += (kept[-1][0], *kept[-1][0].instead_of[:2])
            dropped += kept.pop()
        kept.append(chain)
    joined: list[list[_Request]] = []
    repeats = any(chain[0].grows for chain in kept)
    for chain in kept:
        head, last = chain[0], joined[-1][-1] if joined else None
        is_same = last and head.session and not head.before
        is_same = is_same and last and (head.user == last.user or not (head.user and last.user))
        # Where a bot repeats the history, a request without any opens a new chat.
        if is_same and (head.turns != 1 or not repeats):
            joined[-1] += chain
        else:
            joined.append(chain)
    return joined, dropped


def _is_retry(earlier: list[_Request], later: list[_Request]) -> bool:
    one, other = earlier[0], later[0]
    if one.said[:-SIZE] != other.said[:-SIZE] or (one.grows and other.grows):
        return False
    if one.user != other.user or other.time - one.time > _RETRY:
        return False
    # Where each request stands alone, a customer may well say "yes" twice.
    return one.trace == other.trace or one.is_telling or one.grows or other.grows
