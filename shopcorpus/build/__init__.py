"""The build: from ingested tables to a checked and published version."""
