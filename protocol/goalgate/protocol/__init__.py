"""Typed messages, events and the command table. No I/O."""
