"""The simulated shop: its state, the tools that act on it and the rules that govern them."""
