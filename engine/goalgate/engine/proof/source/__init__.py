"""Added source that knows the tests."""
