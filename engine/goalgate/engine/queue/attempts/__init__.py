"""Several attempts at one goal. Each is an entry of the queue, with a session and a worktree of its own."""
