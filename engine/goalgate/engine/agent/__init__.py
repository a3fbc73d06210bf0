"""The built-in worker: a model in a loop with tools."""
