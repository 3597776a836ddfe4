"""Prefect tasks: thin wrappers around the pipeline's stages."""
