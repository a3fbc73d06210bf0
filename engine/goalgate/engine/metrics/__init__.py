"""Reading a number from a command's output, and telling a gain from noise."""
