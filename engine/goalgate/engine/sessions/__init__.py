"""Sessions: who listens, what runs next, and what is stored."""
