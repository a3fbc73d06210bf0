"""From what a gate printed or reported, to places in the user's code."""
