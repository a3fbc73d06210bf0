"""What models can do in the workspace."""
