"""Finding out who the customer is."""

from shopcorpus.shop.state import State
from shopcorpus.shop.toolbox import ToolError, tool


@tool("read")
def find_customer(state: State, email: str) -> object:
    """Identify the customer by the e-mail address on their account."""
    if (customer_id := state.emails.get(email.strip().lower())) is None:
        raise ToolError("No account has this e-mail address. Ask the customer to check it.")
    return {"name": state.customers[customer_id].name, "customer_id": customer_id}
