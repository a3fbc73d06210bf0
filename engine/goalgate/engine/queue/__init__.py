"""Goals in worktrees: queueing, running, landing and dropping them."""
