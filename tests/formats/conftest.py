import pytest

from bnkit.formats import read_network
from bnkit.queryable import PlainNetwork


@pytest.fixture
def load(tmp_path):
    """Read a network from text or bytes, as a file with the given suffix."""

    def load(content, suffix):
        path = tmp_path / f"network{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        found = read_network(path)
        return found.model if isinstance(found, PlainNetwork) else found

    return load
