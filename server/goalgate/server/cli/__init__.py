"""The commands that people and CI run in a terminal."""
