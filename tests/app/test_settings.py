import os
import pickle
import tomllib

import pytest

from recascade.contracts.errors import InvalidArgument
from recascade_app.runtime.settings import Settings, load_settings
from recascade_app.runtime.settings_sources import leaves
from recascade_app.runtime.settings_text import describe, mask_password

KEY = "0123456789abcdef-secret"


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("RECASCADE_")]:
        monkeypatch.delenv(name)


def config_file(tmp_path, text):
    path = tmp_path / "config.toml"
    path.write_text(text)
    return path


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    file = config_file(
        tmp_path, "http_port = 1\ngrpc_port = 1\nworkers = 3\n[server]\nmax_queue = 1\ndrain_seconds = 1"
    )
    for name, value in {"CONFIG": file, "HTTP_PORT": 2, "GRPC_PORT": 2, "SERVER__MAX_QUEUE": 2}.items():
        monkeypatch.setenv(f"RECASCADE_{name}", str(value))
    settings = load_settings(None, http_port=0, workers=None)
    assert (settings.http_port, settings.grpc_port, settings.workers, settings.host) == (0, 2, 3, "127.0.0.1")
    assert (settings.server.max_queue, settings.server.drain_seconds) == (2, 1)
    assert Settings().http_port == 8080


@pytest.mark.parametrize("text", ["https://a.example, https://b.example", '["https://a.example", "https://b.example"]'])
def test_a_list_in_the_environment_is_commas_or_json(monkeypatch, text):
    monkeypatch.setenv("RECASCADE_SECURITY__CORS_ORIGINS", text)
    assert load_settings().security.cors_origins == ("https://a.example", "https://b.example")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("htp_port = 1", "htp_port is not a setting: did you mean http_port"),
        ("[server]\nmax_que = 1", "did you mean server.max_queue"),
        ("[sources.shop]\nevents_querry = 'x'", "did you mean sources.shop.events_query"),
        ("[securty]\nadmin_keys = []", r"did you mean security\?"),
        ("[logging]\nstore = 'data'", "store belongs above the file's first"),
        ("[security]\nadmin_keys = 'one'", "security.admin_keys: give a list, in square brackets"),
        ("workers = 0", "setting workers: .* greater than or equal to 1"),
        ("workers =", "not valid TOML"),
        ("[security]\ntls_cert = 'a.pem'", "both tls_cert and tls_key"),
        ("[security]\ncors_origins = ['*']", "no wildcard"),
        ("[security]\nadmin_keys = ['']", "16 or more"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, text, message):
    with pytest.raises(InvalidArgument, match=message):
        load_settings(config_file(tmp_path, text))


def test_a_misspelt_variable_names_the_nearest(monkeypatch):
    monkeypatch.setenv("RECASCADE_SECURITY_ADMIN_KEY", KEY)
    with pytest.raises(InvalidArgument, match=r"did you mean RECASCADE_SECURITY__ADMIN_KEYS\?$"):
        load_settings()


def test_a_file_that_is_not_utf_8_is_named(tmp_path):
    (tmp_path / "config.toml").write_text("workers = 2", encoding="utf-16")
    with pytest.raises(InvalidArgument, match="save it as UTF-8"):
        load_settings(tmp_path / "config.toml")


def test_a_log_level_may_be_in_capitals(monkeypatch):
    monkeypatch.setenv("RECASCADE_LOGGING__LEVEL", "WARNING")
    assert load_settings().logging.level == "warning"


@pytest.mark.parametrize("start", ["redis://me@corp:", "redis:/:", "redis://", "redis://:", "redis://me:a/b:"])
def test_the_password_of_an_unusual_or_mistyped_url_is_masked(start):
    masked = mask_password(f"{start}secret/secret@db:6379/0")
    assert "secret" not in masked and masked.endswith("*@db:6379/0")


def test_secrets_are_never_shown():
    settings = load_settings(
        store="redis://me:p@ss-secret@db:6379/0", security={"admin_keys": [KEY], "internal_key": KEY}
    )
    assert "secret" not in describe(settings) + repr(settings.security)
    assert 'store = "redis://me:**********@db:6379/0"' in describe(settings)
    assert mask_password("redis://db?password=secret&db=1") == "redis://db?password=**********&db=1"
    assert pickle.loads(pickle.dumps(settings)) == settings
    with pytest.raises(InvalidArgument) as caught:
        load_settings(security={"admin_keys": ["short-secret"], "admin_key": KEY})
    assert "secret" not in str(caught.value)


def test_every_setting_has_a_meaning_and_the_listing_loads_again():
    assert [path for path, field in leaves(Settings) if not field.description] == []
    assert Settings.model_validate(tomllib.loads(describe(Settings()))) == Settings()


def test_a_url_is_no_service_address():
    with pytest.raises(InvalidArgument, match="host:port"):
        load_settings(services={"ranking": ["http://ranking:50053"]})


def test_what_kubernetes_sets_for_a_service_of_our_name_is_ignored(monkeypatch):
    for service in ("RECASCADE", "RECASCADE_HTTP", "RECASCADE_GATEWAY"):
        for name in ("SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_GRPC", "PORT_8080_TCP", "PORT_8080_TCP_ADDR"):
            monkeypatch.setenv(f"{service}_{name}", "10")
        monkeypatch.setenv(f"{service}_PORT", "tcp://10.0.0.1:8080")
    assert load_settings() == Settings()
    monkeypatch.setenv("RECASCADE_PORT", "9000")
    with pytest.raises(InvalidArgument, match="RECASCADE_PORT is not a setting"):
        load_settings()


def test_an_empty_variable_empties_a_list_and_tables_are_json(tmp_path, monkeypatch):
    file = config_file(tmp_path, f"[security]\npage_keys = ['{KEY}']\n[scenarios.Home]\nlimit = 3")
    monkeypatch.setenv("RECASCADE_SECURITY__PAGE_KEYS", "")
    monkeypatch.setenv("RECASCADE_SCENARIOS", '{"Cart": {"limit": 4}}')
    monkeypatch.setenv("RECASCADE_EVENTS__RATING_SCALE", "1,10")
    settings = load_settings(file)
    assert settings.security.page_keys == () and settings.events.rating_scale == (1, 10)
    assert {name: scenario.limit for name, scenario in settings.scenarios.items()} == {"Home": 3, "Cart": 4}
    monkeypatch.setenv("RECASCADE_SCENARIOS", "{Cart}")
    with pytest.raises(InvalidArgument, match="scenarios is not valid JSON"):
        load_settings()


def test_a_sources_secret_can_come_from_the_environment_and_is_not_shown(tmp_path, monkeypatch):
    text = "[sources.shop]\nitems_query = 'select 1'\n[sources.feed]\nitems = 'https://shop.example/feed?token=secret'"
    monkeypatch.setenv("RECASCADE_SOURCES__SHOP__DATABASE", "postgresql://me:secret@db/shop")
    settings = load_settings(config_file(tmp_path, text))
    assert settings.sources["shop"].database.get_secret_value() == "postgresql://me:secret@db/shop"
    assert "secret" not in describe(settings)
