"""Looking into published versions, and keeping their storage sound."""
