import pytest


@pytest.fixture(scope="session")
def heat(bulkhead):
    return bulkhead.compile(bulkhead.prefix / "share/bulkhead/examples/heat.c", "-O2")
