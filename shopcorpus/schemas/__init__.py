"""The records and the configuration, typed."""
