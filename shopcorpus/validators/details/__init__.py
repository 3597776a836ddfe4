"""The gate's second opinion on personal details. It shares nothing with the redactor.

The redactor judges words. This decodes the text, and then wants proof: a value that checks itself
(`proofs`), or one that the dialogue says is a detail (`cues`).
"""
