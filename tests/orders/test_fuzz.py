from itertools import islice

import pytest

from tests.orders import fuzz


@pytest.mark.parametrize("platform", fuzz.PLATFORMS)
def test_no_damaged_order_makes_its_reader_raise(platform):
    for sound, broken in islice(fuzz.cases(platform, seed=1, orders=8), 200):
        fuzz.try_reading(platform, sound, broken)
