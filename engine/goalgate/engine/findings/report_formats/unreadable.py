"""The error that a reader raises for a report that it cannot use."""


class UnreadableReport(Exception):
    """Its text is a plain clause that follows "The report cannot be read:"."""
