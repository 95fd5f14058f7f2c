import gc
from pathlib import Path

import duckdb
import pytest
from hypothesis import HealthCheck, Phase, settings

# dbt and sqlglot make many small objects, and looking for cycles took a tenth of the time.
gc.set_threshold(100_000, 10, 20)

pytest.register_assert_rewrite("tests.reference")
pytest_plugins = ["tests.servers.fixtures"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    phases=[Phase.explicit, Phase.generate],  # shrinking a failure takes minutes of queries
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.data_too_large],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


def connect_duckdb():
    """An in-memory database that never reaches for an extension."""
    return duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )


@pytest.fixture
def duck():
    with connect_duckdb() as connection:
        yield connection
