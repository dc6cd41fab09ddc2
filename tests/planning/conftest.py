import pytest

from ptu_agent.files.traffic.options import ReadOptions
from ptu_agent.files.traffic.reader import read_traffic
from ptu_agent.providers.azure.metrics_export.traffic import read_azure_json


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, and give the path."""

    def save(content):
        path = tmp_path / "traffic"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, **options: read_traffic(saved(content), ReadOptions(**options), read_azure_json)
