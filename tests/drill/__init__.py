"""Fault drills on a real cluster; see docs/drills.md."""
