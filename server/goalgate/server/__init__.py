"""The host process, its dialects, and the command line."""
