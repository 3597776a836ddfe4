"""Reading what a text asks and claims."""
