"""The agent in front of real people: conversations, their checks, and their logs."""
