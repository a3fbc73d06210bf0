"""A small project with one failing test."""

from goalgate.server.demo.replies import call

CODE = '''\
"""Totals for an invoice. Amounts are in cents."""


def subtotal(lines):
    return sum(price * quantity for price, quantity in lines)


def discounted(amount, percent):
    return amount * percent // 100
'''
TESTS = """\
from invoice import discounted, subtotal


def test_quantities():
    assert subtotal([(250, 2), (100, 3)]) == 800


def test_discount():
    assert discounted(1000, 15) == 850
"""
FIX = call(
    "edit",
    path="invoice.py",
    old="    return amount * percent // 100",
    new="    return amount - amount * percent // 100",
)
