"""Holds the schema model against a real MySQL."""
