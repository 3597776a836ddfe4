"""The stages, as plain functions of a workspace, and the order that they run in."""
