"""The agent's side of a conversation: its prompt, and the loop that it acts in."""
