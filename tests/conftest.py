import os
from unittest import mock

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(autouse=True)
def no_downloads():
    """pymoo swallows a failed download, so the attempts are counted too."""
    with mock.patch("pymoo.util.remote.Remote.load", side_effect=OSError) as load:
        yield
    assert load.call_count == 0
