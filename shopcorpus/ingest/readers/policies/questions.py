"""A table of questions and answers, as one policy in which each question is a heading."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.markup import html_to_markdown, html_to_text
from shopcorpus.ingest.reader import Reader, ReadOptions, reject
from shopcorpus.ingest.readers.policies.document import Page, document
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.row import Row

COLUMNS = Columns(
    names={
        "question": (
            "question",
            "questions",
            "q",
            "faq",
            "instruction",
            "query",
            "问题",
            "标准问题",
            "问",
        ),
        "answer": ("answer", "answers", "a", "response", "reply", "答案", "回答", "回复", "答"),
        "category": ("category", "topic", "section", "分类", "类别"),
    },
    required=("question", "answer"),
)


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        topics: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for line, row, error in COLUMNS.read(source, options.mapping):
            if error:
                yield reject(source, line, error, row)
                continue
            question = " ".join(html_to_text(row["question"]).split())
            answer = html_to_markdown(row["answer"]).strip()
            if question and answer:
                topics[" ".join(row.get("category", "").split())].append((question, answer))
            else:
                yield reject(
                    source, line, f"the {'answer' if question else 'question'} is empty", row
                )
        if topics:
            page = Page(_markdown(topics), title=source.sheet or PurePath(source.name).stem)
            try:
                yield document(source, page, options)
            except ValueError as fault:
                yield reject(source, None, str(fault))


def _markdown(topics: dict[str, list[tuple[str, str]]]) -> str:
    blocks = []
    # Questions with no topic go first, where no topic's heading stands above them.
    for topic in sorted(topics, key=bool):
        blocks += [f"## {topic}"] if topic else []
        for question, answer in topics[topic]:
            below_question = re.sub(r"(?m)^#{1,3} ", "#### ", answer)
            blocks += [f"{'###' if topic else '##'} {question}", below_question]
    return "\n\n".join(blocks)


READER = Reader(name="questions", detect=COLUMNS.fit, read=_read, columns=COLUMNS)
