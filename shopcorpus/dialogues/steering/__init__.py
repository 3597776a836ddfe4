"""What the logs say about which problems to make, and in which words."""
