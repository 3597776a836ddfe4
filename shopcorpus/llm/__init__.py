"""Language models: the chat format, and running one."""
