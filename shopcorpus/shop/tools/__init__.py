"""The shop's tools, a file per store.

Results put an id after the words that describe it: a small model can copy what follows a match
far more easily than what precedes one.
"""
