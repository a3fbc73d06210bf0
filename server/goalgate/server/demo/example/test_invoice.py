import unittest

from invoice import discounted, subtotal


class InvoiceTest(unittest.TestCase):
    def test_empty_invoice(self) -> None:
        self.assertEqual(subtotal([]), 0)

    def test_quantities(self) -> None:
        self.assertEqual(subtotal([(250, 2), (100, 3)]), 800)

    def test_discount(self) -> None:
        self.assertEqual(discounted(1000, 15), 850)
