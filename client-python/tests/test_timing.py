import pytest

from sidelock._hold import Hold
from sidelock._session import _spared_until


@pytest.mark.parametrize(
    ("grace", "woke", "verdict"),
    [(0.4, 1.9, 2.2), (0.4, 2.05, 2.2), (0.4, 2.15, 3.15), (4.7, 1.9, 2.9)],
)
def test_a_holder_that_woke_in_time_keeps_half_of_its_grace(grace, woke, verdict):
    hold = Hold({"keys": ["a"]}, 0, True)
    hold.deadline, hold.grace = 2, grace

    assert _spared_until(hold, hold.deadline, woke) == pytest.approx(verdict)
