"""The loop that runs itself, without Prefect: what is due, and doing it safely."""
