"""The stages in their order, and the loop that does what is due. None of it needs Prefect."""
