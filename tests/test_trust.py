"""The host guard is tested as a decision alone, so that a fault in it cannot open a connection."""

import pytest

from api_mcp.errors import InputError, UntrustedHost
from api_mcp.model.settings import LoginRecipe, Settings
from api_mcp.runner import connect
from api_mcp.trust import require_trusted, trust, trust_file
from detectors.model import Inventory

STAGING = "https://staging.example.test"


@pytest.mark.parametrize("url", ["http://localhost:1/a", "http://127.0.0.2", "http://[::1]:80", "HTTP://LOCALHOST"])
def test_loopback_needs_no_trust(url, tmp_path):
    assert require_trusted(url, tmp_path) is None


@pytest.mark.parametrize(
    "url", [STAGING, "http://localhost.example.test", "http://127.0.0.1.example.test", "http://a.test#@localhost"]
)
def test_another_host_is_refused_with_the_remedy(url, tmp_path):
    with pytest.raises(UntrustedHost, match=r"Ask the user.*api-mcp trust"):
        require_trusted(url, tmp_path)


@pytest.mark.parametrize("url", ["localhost:80", "file:///a", "http://", "http://a:b", "http://localhost:pw@a.test"])
def test_a_url_must_be_plain_http(url, tmp_path):
    with pytest.raises(InputError) as error:
        require_trusted(url, tmp_path)
    assert ":pw" not in str(error.value)


def test_naming_a_url_trusts_its_origin_only(tmp_path):
    require_trusted(f"{STAGING}/api", tmp_path, ["/login", f"{STAGING}:443/other"])
    for url in ("http://staging.example.test", f"{STAGING}:8443"):
        with pytest.raises(UntrustedHost):
            require_trusted(url, tmp_path, [STAGING])


def test_trust_is_kept_outside_the_project_for_that_project_only(tmp_path):
    assert trust(tmp_path, f"{STAGING}/api") == STAGING
    require_trusted(STAGING, tmp_path)
    assert list(tmp_path.iterdir()) == []
    assert "formatVersion" in trust_file().read_text(encoding="utf-8")
    with pytest.raises(UntrustedHost):
        require_trusted(STAGING, tmp_path / "other")


@pytest.mark.anyio
@pytest.mark.parametrize(
    "settings",
    [
        Settings(base_url=STAGING),
        Settings(base_url="http://localhost", login=LoginRecipe(url=f"{STAGING}/login")),
        Settings(base_url="http://localhost", spec=f"{STAGING}/openapi.json"),
    ],
)
async def test_every_host_is_checked_before_there_is_a_transport(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(connect, "Transport", None)
    with pytest.raises(UntrustedHost):
        await connect.connect(Inventory(), settings, project=tmp_path).__aenter__()
