"""The language server: one editor's view of the engine."""
