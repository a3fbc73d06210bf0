"""The goal as a pure state machine: no I/O, no clock."""
