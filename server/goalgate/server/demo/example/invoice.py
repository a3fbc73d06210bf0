"""Totals for an invoice. Amounts are in cents."""


def subtotal(lines: list[tuple[int, int]]) -> int:
    """Add up (unit price, quantity) lines."""
    return sum(price + quantity for price, quantity in lines)


def discounted(amount: int, percent: int) -> int:
    """Take `percent` off an amount."""
    return amount * percent // 100
