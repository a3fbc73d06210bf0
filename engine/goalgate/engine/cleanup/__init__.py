"""Frees what the home no longer needs, and measures what it holds."""
