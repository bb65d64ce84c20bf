import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("ACCEL_PROBE_")]:
            patch.delenv(name)
        patch.setenv("ACCEL_PROBE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
