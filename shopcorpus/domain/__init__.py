"""What is particular to one bot."""
