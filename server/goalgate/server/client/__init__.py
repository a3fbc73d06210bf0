"""The side of the socket that runs in the user's process."""
