"""Making examples: from real dialogues, and from generated problems that code can verify."""
