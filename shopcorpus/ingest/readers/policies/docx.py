"""A policy as a Word document."""

from shopcorpus.ingest.readers.policies import html
from shopcorpus.ingest.readers.policies.document import file_reader

READER = file_reader("docx", lambda s: s.form == "docx", lambda s: html.load(s.text(), bold=True))
