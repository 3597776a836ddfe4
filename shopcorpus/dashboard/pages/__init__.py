"""One function per page. Each takes a visit and gives what the template of its name shows."""
