"""Running gates, and reading what they print."""
