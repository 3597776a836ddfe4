"""What the agent remembers: of this conversation, and of a buyer's earlier ones."""
