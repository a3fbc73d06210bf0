"""Reasons why green gates may not mean done, found with no model."""
