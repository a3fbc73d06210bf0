"""The server process: its election, its connections and their dialects."""
