import os
import shutil

import pytest


@pytest.fixture(scope="session")
def need():
    """Skips a test whose program is absent, except in CI."""

    def need(program):
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed; see .ci/run")

    return need
