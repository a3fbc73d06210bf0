"""What each command in the protocol's table does."""
