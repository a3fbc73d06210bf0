"""Projects, their checkouts, and who works in each. Worktrees and landing are here too."""
