"""What goes on between turns: jobs, their results, and heartbeats."""
