import pytest

from support.goals import Goals


@pytest.fixture
def goals(rig):
    return Goals(rig)


@pytest.fixture
def own_goals(own_rig):
    return Goals(own_rig)
