"""From the requests that a bot made to its model, to the dialogues that it had."""
