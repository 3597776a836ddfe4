"""The Great Expectations gate. A bad example is rejected; a bad corpus is not published."""

from collections import Counter
from collections.abc import Iterator, Sequence

import great_expectations as gx
import pandas as pd
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.core import ExpectColumnValuesToBeBetween as Between
from great_expectations.expectations.core import ExpectColumnValuesToMatchRegex as Matches
from great_expectations.expectations.expectation import Expectation

from shopcorpus.errors import CheckError
from shopcorpus.schemas.checks import Check
from shopcorpus.schemas.config import GateConfig
from shopcorpus.schemas.corpus import Example
from shopcorpus.schemas.row import BuildReject
from shopcorpus.validators.measures import measure

Suite = dict[str, Expectation]
"""What must hold, in words and as an expectation."""


def _none(column: str) -> Expectation:
    return Between(column=column, max_value=0)


def _row_suite(config: GateConfig) -> Suite:
    return {
        "roles take turns, with no private note": Matches(
            column="roles", regex=r"^s(?:u(?:ct+)*as?)*u(?:ct+)*[ac]$"
        ),
        "calls and results are paired": _none("unanswered_calls"),
        "each observation was executed or logged": _none("unsourced_observations"),
        "some turn is trained on": Between(column="trained_turns", min_value=1),
        "only the assistant's turns are trained on": _none("trained_inputs"),
        "the text has no chat-template markup": _none("template_markup"),
        "no personal detail is left": _none("personal_details"),
        "the example fits gate.max_characters": Between(
            column="characters", max_value=config.max_characters
        ),
    }


class Gate:
    """Sees every example of one build, in batches, and then judges the whole."""

    def __init__(self, config: GateConfig, keep: Sequence[str] = ()) -> None:
        self._config = config
        self._keep = keep
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("corpus").add_dataframe_asset("examples")
        self._frames = asset.add_batch_definition_whole_dataframe("batch")
        self._failures = Counter(dict.fromkeys(_row_suite(config), 0))
        self._seen: list[tuple[str, str, str, str, bool]] = []

    def screen(self, examples: Sequence[Example]) -> Iterator[Example | BuildReject]:
        if not examples:
            return
        frame = pd.DataFrame(measure(example, self._keep) for example in examples)
        faults: dict[str, list[str]] = {}
        for name, result in self._validate(frame, _row_suite(self._config)):
            for row in result.result.get("unexpected_index_list", []):
                faults.setdefault(row["id"], []).append(name)
                self._failures[name] += 1
        for e in examples:
            owner = e.customer_id or e.id
            self._seen.append((e.id, e.origin, e.split, owner, e.id in faults))
            if e.id in faults:
                reason = "expected that " + ", and that ".join(faults[e.id])
                yield BuildReject.of("gate", reason, e.source, e.line, row_id=e.dialogue_id or e.id)
            else:
                yield e

    def verdict(self) -> tuple[Check, ...]:
        """Every check's outcome, or a CheckError that names those that failed."""
        seen = pd.DataFrame(self._seen, columns=["id", "origin", "split", "owner", "rejected"])
        kept = seen[~seen["rejected"].astype(bool)]
        shares = seen.groupby("origin")["rejected"].mean()
        totals = {
            "id": "corpus",
            "train_examples": int((kept["split"] == "train").sum()),
            "repeated_ids": int(kept["id"].duplicated().sum()),
            "shared_customers": int((kept.groupby("owner")["split"].nunique() > 1).sum()),
            "worst_reject_share": round(max(shares, default=0.0), 4),
        }
        suite = {
            "the train split has examples": Between(column="train_examples", min_value=1),
            "no example id repeats": _none("repeated_ids"),
            "no customer is in two splits": _none("shared_customers"),
            "each origin's rejects stay within gate.max_reject_share": (
                Between(column="worst_reject_share", max_value=self._config.max_reject_share)
            ),
        }
        checks = [
            Check(
                name=name,
                passed=bool(result.success),
                observed=f"{(column := _column(result))} = {totals[column]}",
            )
            for name, result in self._validate(pd.DataFrame([totals]), suite)
        ]
        rows = [
            Check(name=name, passed=not n, observed=f"{n} rejected")
            for name, n in self._failures.items()
        ]
        if not all(check.passed for check in checks):
            failed = (
                f"\n  expected that {c.name}: {c.observed}" for c in checks + rows if not c.passed
            )
            raise CheckError("The gate failed, so nothing was published." + "".join(failed))
        return (*checks, *rows)

    def _validate(
        self, frame: pd.DataFrame, suite: Suite
    ) -> Iterator[tuple[str, ExpectationValidationResult]]:
        for name, expectation in suite.items():
            expectation.meta = {"name": name}
        results = self._frames.get_batch({"dataframe": frame}).validate(
            gx.ExpectationSuite("gate", list(suite.values())),
            result_format={"result_format": "COMPLETE", "unexpected_index_column_names": ["id"]},
        )
        for result in results.results:
            assert result.expectation_config
            name = result.expectation_config.meta["name"]
            # A check that crashed reports failure, but no failing rows.
            if not result.success and not result.result:
                raise RuntimeError(f"the check {name!r} crashed: {result.exception_info}")
            yield name, result


def _column(result: ExpectationValidationResult) -> str:
    assert result.expectation_config
    return str(result.expectation_config.kwargs["column"])
