import json

import pytest


@pytest.fixture(scope="session")
def chat():
    """A line of the plain log format, with the customer's and the agent's turns in turn."""

    def line(id_, customer, *turns):
        roles = ["user", "assistant"] * len(turns)
        messages = [{"role": r, "content": t} for r, t in zip(roles, turns, strict=False)]
        return json.dumps({"id": id_, "customer_id": customer, "messages": messages}) + "\n"

    return line
