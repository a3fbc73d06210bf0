"""The user's folder: its files, its commands and its snapshots."""
