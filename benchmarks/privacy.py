"""How many personal details redaction removes, how many ordinary words it keeps, and how fast.

    python benchmarks/privacy.py [DATA] [--half test] [--misses] [--ner MODEL --limit 60]
    python benchmarks/privacy.py --chats FILE... [--every 10]

It scores the labelled chats that the tagger was not trained on, and the public samples in DATA:
`abcd/dialogues.jsonl` and `presidio/sentences.json`. Scores come from the stored text alone, never
from the spans that the redactor reports. docs/privacy.md explains the labels.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from wordfreq import zipf_frequency

from shopcorpus.privacy import Redactor
from shopcorpus.schemas.config import PrivacyConfig
from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.warehouse.workspace import Workspace

TAGGER = Path(__file__).parents[1] / "tagger"
sys.path.insert(0, str(TAGGER))
import labelled  # noqa: E402

ROLES = {"agent": "assistant", "customer": "user", "action": "tool"}
SENTENCE_KINDS = {
    "PERSON": "name",
    "STREET_ADDRESS": "address",
    "ZIP_CODE": "postal code",
    "EMAIL_ADDRESS": "e-mail",
    "PHONE_NUMBER": "phone",
    "CREDIT_CARD": "card",
    "IBAN_CODE": "IBAN",
    "IP_ADDRESS": "IP address",
    "US_SSN": "national id",
    "US_DRIVER_LICENSE": "national id",
}
PULLED_UP = re.compile(r"Account has been pulled up for (\w+ \w+)\.")
WORD = re.compile(r"[^\W\d_]{2,}")
CJK = "\u3005\u3040-\u30ff\u3400-\u9fff"
TOKEN = re.compile(rf"[{CJK}]|[^\W_{CJK}]+")
PARTICLES = {"de", "da", "do", "dos", "das", "del", "la", "le", "van", "von", "der", "al", "el"}


class Label(NamedTuple):
    start: int
    end: int
    kind: str
    """Empty for text that is neither a detail nor ordinary, such as a company."""


class Case(NamedTuple):
    dialogue: Dialogue
    labels: list[list[Label]]


def dialogue(number: int, messages: list[Message]) -> Dialogue:
    return Dialogue(id=str(number), source_id=str(number), messages=tuple(messages))


def chats(data: Path, half: int) -> list[Case]:
    """ABCD fills fixed forms from ten personas, so its details can be labelled by those forms."""
    lines = (data / "abcd" / "dialogues.jsonl").read_text().splitlines()
    pulled = Counter(name.lower() for line in lines for name in PULLED_UP.findall(line))
    personas = [name.split() for name, _ in pulled.most_common(10)]
    word = "|".join(word for persona in personas for word in persona)
    stems = "|".join(f"{a}{b}|{a[0]}{b}|{a}{b[0]}|{a[0]}{b[0]}" for a, b in personas)
    forms = re.compile(
        r"(?P<e_mail>\w+@\w+\.com)"
        rf"|\b(?P<user_name>(?:{stems})\d+)\b"
        rf"|\b(?P<name>(?:{word})(?: (?:{word}))?)\b"
        r"|(?P<phone>\(\d{3}\) \d{3}-\d{4})"
        r"|\b(?P<address>\d{4} \w+ (?:ave|st|dr|drive))\b"
        r"|(?<![$\w])(?P<postal_code>\d{5})\b",
        re.IGNORECASE,
    )
    cases = []
    for number, line in list(enumerate(lines))[half::2]:
        messages = [Message(ROLES[t["party"]], t["turn"]) for t in json.loads(line)["dialogue"]]
        labels = [
            [Label(*m.span(), m.lastgroup.replace("e_m", "e-m").replace("_", " ")) for m in found]
            for found in (forms.finditer(message.content) for message in messages)
        ]
        cases.append(Case(dialogue(number, messages), labels))
    return cases


def sentences(data: Path, half: int) -> list[Case]:
    rows = json.loads((data / "presidio" / "sentences.json").read_text())
    templates = sorted({row["template_id"] for row in rows})[half::2]
    cases = []
    for number, row in enumerate(rows):
        if row["template_id"] in templates:
            labels = [
                Label(s["start_position"], s["end_position"], SENTENCE_KINDS.get(kind, ""))
                for s in row["spans"]
                for kind in [s["entity_type"]]
            ]
            cases.append(Case(dialogue(number, [Message("user", row["full_text"])]), [labels]))
    return cases


def pieces(value: str, kind: str, language: str) -> list[str]:
    """What must be gone of a detail in a labelled chat, besides the whole of it."""
    pairs = re.findall(rf"(?=([{CJK}]{{2}}))", value)
    words = re.findall(rf"[^\W_{CJK}]+", value)
    if kind == "name":
        return pairs + [word for word in words if len(word) > 1 and word.lower() not in PARTICLES]
    if kind == "address":
        alphabetic = "en" if language in ("zh", "ja") else language
        rare = [word for word in words if len(word) > 4 and zipf_frequency(word, alphabetic) < 3.5]
        opening = [pair for pair in pairs[:1] if value.startswith(pair) and len(pairs) > 2]
        return re.findall(r"\d{3,}", value) + rare + opening
    if kind == "email":
        return [word for word in words[:1] if len(word) > 3]
    if kind == "ip":
        return []
    if kind == "birth_date":
        return re.findall(r"\d{4}", value)
    return [word for word in words[kind in ("phone", "bank_account", "card") :] if len(word) > 3]


def occurrences(piece: str, text: str) -> int:
    edge = rf"[^\W_{CJK}]"
    start, end = (
        f"(?<!{edge})" * bool(re.match(edge, piece)),
        f"(?!{edge})" * bool(re.match(edge, piece[-1])),
    )
    return len(re.findall(start + re.escape(piece) + end, text, re.IGNORECASE))


def score_chats(chats: list[labelled.Chat], redactor: Redactor, show_misses: bool) -> None:
    """A piece has leaked if the stored message has it more often than its other words explain."""
    rows = [dialogue(n, [Message(t.role, t.text) for t in c.turns]) for n, c in enumerate(chats)]
    whole, good, lost = Counter(), Counter(), Counter()

    def count(groups: list[str], amount: int, right: int) -> None:
        whole.update(dict.fromkeys(groups, amount))
        good.update(dict.fromkeys(groups, right))

    for chat, row in zip(chats, redactor.rows(rows), strict=True):
        is_clean = True
        for turn, new in zip(chat.turns, row.messages, strict=True):
            details = [piece for piece in turn.pieces if piece.kind in labelled.DETAILS.values()]
            other = "".join(" " if piece in details else piece.text for piece in turn.pieces)
            for value, kind in details:
                parts = (value, *pieces(value, kind, chat.language))
                left = [p for p in parts if occurrences(p, new.content) > occurrences(p, other)]
                count(["details", f"details, {chat.language}", f"kind {kind}"], 1, not left)
                is_clean &= not left
                if left and show_misses:
                    print(f"  missed {kind} {value!r} in {new.content[:200]!r}")
            before = Counter(TOKEN.findall(other))
            lost = before - Counter(TOKEN.findall(new.content))
            groups = ["other words", f"other words, {chat.language}"]
            count(groups, before.total(), before.total() - lost.total())
            for value, kind in (p for p in turn.pieces if p not in details and p.kind != "other"):
                count([f"other words: {kind}"], 1, value in new.content)
            if lost and show_misses:
                print(f"  lost {' '.join(lost)!r} of {turn.text[:200]!r}")
        count(["chats with no leak"], 1, is_clean)
    for group, amount in sorted(whole.items()):
        print(f"  {group:<24}{good[group]:>6} of {amount:<6} {good[group] / amount:.1%}")


def leaks(value: str, kind: str, stored: str) -> bool:
    """A name leaks if any word is left; an address, if it is left whole or any long number is."""
    parts = [value]
    if kind == "name":
        parts = WORD.findall(value)
    elif kind == "address":
        parts += re.findall(r"\d{3,}", value)
    return any(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", stored, re.I) for part in parts)


def score(title: str, cases: list[Case], redactor: Redactor, show_misses: bool) -> None:
    details, removed, words, lost = Counter(), Counter(), 0, Counter()
    started = time.process_time()
    stored = redactor.rows([case.dialogue for case in cases])
    seconds = time.process_time() - started
    for case, row in zip(cases, stored, strict=True):
        for old, labels, new in zip(case.dialogue.messages, case.labels, row.messages, strict=True):
            ordinary = old.content
            for start, end, kind in labels:
                ordinary = ordinary[:start] + " " * (end - start) + ordinary[end:]
                if kind:
                    leaked = leaks(old.content[start:end], kind, new.content)
                    details.update([kind, "all details"])
                    removed.update([] if leaked else [kind, "all details"])
                    if leaked and show_misses:
                        print(f"  missed {old.content[start:end]!r} in {new.content[:200]!r}")
            before = Counter(re.findall(r"\w+", ordinary))
            words += before.total()
            lost += before - Counter(re.findall(r"\w+", new.content))
    print(f"{title}: {len(cases)}, at {len(cases) / seconds:,.0f} per CPU-second")
    for kind, count in details.most_common():
        print(f"  {kind:<14}{removed[kind]:>6} of {count:<6} removed {removed[kind] / count:.1%}")
    kept = words - lost.total()
    print(f"  {'other words':<14}{kept:>6} of {words:<6} kept    {kept / words:.1%}")
    if show_misses:
        print("  lost:", *(f"{word}({count})" for word, count in lost.most_common(200)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--chats", type=Path, nargs="*", default=[TAGGER / "test.txt"])
    parser.add_argument("--every", type=int, default=1, help="score every Nth chat of each file")
    parser.add_argument("--half", choices=("development", "test"), default="test")
    parser.add_argument("--misses", action="store_true", help="list what leaked or was lost")
    parser.add_argument("--ner", default="", metavar="MODEL")
    parser.add_argument("--limit", type=int, help="score only this many of each sample")
    options = parser.parse_args()
    half = int(options.half == "test")
    with tempfile.TemporaryDirectory() as folder:
        stored = Workspace.create(Path(folder)).warehouse.head()
        started = time.process_time()
        redactor = Redactor(b"benchmark", PrivacyConfig(ner_model=options.ner), stored)
        redactor.rows([dialogue(0, [Message("user", "Hello, I am Ada Lovelace.")])])
        print(f"Start-up: {time.process_time() - started:.2f} CPU-seconds")
        if found := [
            chat for path in options.chats for chat in labelled.read(path)[:: options.every]
        ]:
            print(f"Labelled chats: {len(found[: options.limit])}")
            score_chats(found[: options.limit], redactor, options.misses)
        if not options.data:
            return
        if not options.limit:
            # A long export soon has its common words cached; the scored chats are still unseen.
            redactor.rows([case.dialogue for case in chats(options.data, 1 - half)])
        for title, load in (("Chats", chats), ("Sentences", sentences)):
            score(title, load(options.data, half)[: options.limit], redactor, options.misses)


if __name__ == "__main__":
    main()
