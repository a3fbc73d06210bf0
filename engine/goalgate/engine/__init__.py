"""Sessions, goals, gates, the agent and the store. It knows nothing of editors or terminals."""
