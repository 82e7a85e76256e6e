import pytest

from tests.review.reviewing import copy_of, state_of


@pytest.fixture
def work(tone_builds, tmp_path):
    return copy_of(tone_builds["hear"], tmp_path)


@pytest.fixture
def state(work):
    return state_of(work)
