"""Real dialogues as examples: knowledge, tool steps, loss where it is earned, and rewards."""
