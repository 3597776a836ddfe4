"""The agent behind an OpenAI-compatible HTTP API."""
