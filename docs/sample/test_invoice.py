from invoice import discounted, subtotal


def test_quantities():
    assert subtotal([(250, 2), (100, 3)]) == 800


def test_discount():
    assert discounted(1000, 15) == 850
