"""One file per export format, in a folder per kind of export."""
