import pytest

from recascade.contracts.errors import RecascadeError, Unauthenticated
from recascade.serving.security import Keyring, Role, SecurityConfig, is_loopback
from recascade_app.runtime.serve import serve
from recascade_app.runtime.settings import Settings

KEY = "0123456789abcdef"


def never():
    pytest.fail("the start should have been refused")


@pytest.mark.parametrize("role", ["all", "gateway", "candidates", "ranking"])
def test_no_service_listens_beyond_loopback_without_a_key(role):
    with pytest.raises(RecascadeError, match="needs a key"):
        serve(Settings(host="0.0.0.0"), role, prepare=never)


def test_an_internal_service_needs_a_key_that_may_call_it():
    with pytest.raises(RecascadeError, match="internal_key"):
        serve(Settings(security={"read_keys": [KEY]}), "ranking", prepare=never)


def test_unusable_tls_files_are_named(tmp_path):
    (tmp_path / "junk.pem").write_text("junk")
    with pytest.raises(RecascadeError, match=r"tls_cert .*junk\.pem"):
        serve(Settings(security={"tls_cert": tmp_path / "junk.pem", "tls_key": tmp_path / "junk.pem"}), prepare=never)
    with pytest.raises(RecascadeError, match=r"tls_ca .*none\.pem"):
        serve(Settings(security={"tls_ca": tmp_path / "none.pem"}), prepare=never)


def test_loopback_names():
    assert all(map(is_loopback, ["localhost", "127.0.0.1", "127.0.0.2", "::1", "[::1]"]))
    assert not any(map(is_loopback, ["", "0.0.0.0", "::", "192.0.2.1", "localhost.example"]))


@pytest.mark.parametrize("header", [None, "", KEY, "Bearer", "Bearer ", f"Basic {KEY}", f"Bearer {KEY}0", "Bearer é"])
def test_only_the_whole_key_is_accepted(header):
    keyring = Keyring(SecurityConfig(admin_keys=[KEY]))
    keyring.check(f"bearer {KEY}", Role.ADMIN)
    with pytest.raises(Unauthenticated):
        keyring.check(header, Role.READ)
