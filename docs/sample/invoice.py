"""Totals for an invoice, in cents."""


def subtotal(lines):
    return sum(price * quantity for price, quantity in lines)


def discounted(amount, percent):
    return amount * percent // 100
