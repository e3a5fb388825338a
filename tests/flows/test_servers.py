"""Which Prefect server is used, and who is let in to one of Tieout's own."""

import os
import sqlite3
import stat
from contextlib import closing

import httpx
import pytest
from filelock import FileLock
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.flows.conftest import PATIENCE, SOUND, posted
from tieout_flows.runtime.connection import named_server
from tieout_flows.runtime.environment import no_proxy_for_loopback
from tieout_flows.runtime.own_server import own_server
from tieout_flows.runtime.prefect_home import PrefectHome

LIMIT = "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"


@pytest.fixture
def home(tmp_path):
    return PrefectHome(tmp_path / "own")


@pytest.fixture
def no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def test_the_variable_outranks_the_project_file_and_the_close_says_which(
    books, prefect_server, monkeypatch, webhook
):
    books.month(SOUND).configure(f'[prefect]\napi_url = "{webhook.address}"')
    said = books.run("close", "2026-11").stderr
    assert f"Prefect server: {prefect_server}, from PREFECT_API_URL." in said

    monkeypatch.delenv("PREFECT_API_URL")
    said = (
        books.configure(f'[prefect]\napi_url = "{prefect_server}"').run("close", "2026-11").stderr
    )
    assert f"Prefect server: {prefect_server}, from prefect.api_url in tieout.toml." in said
    assert (posted(books), webhook.calls) == ([("close", "2026-11")], [])
    assert named_server(books.configure().project) is None

    monkeypatch.setenv("PREFECT_API_URL", "https://me:s3cr3t@prefect.example/api")
    assert str(named_server(books.project)) == "https://prefect.example/api, from PREFECT_API_URL"


@pytest.mark.parametrize(
    ("url", "words"),
    [("prefect:4200", "write the server's address"), ("http://a:s3cr3t@b/api", "password out")],
)
def test_a_slip_in_the_servers_address_is_wrong_usage(books, url, words):
    result = books.configure(f'[prefect]\napi_url = "{url}"').run("close", "2026-11")
    assert (result.exit_code, words in result.stderr, "s3cr3t" in result.stderr) == (2, True, False)


def test_the_password_is_private_lasts_and_is_replaced_once_others_could_read_it(home):
    password = home.prepare()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (home.folder, home.password_file)]
    assert (modes, len(password) > 32, home.prepare()) == ([0o700, 0o600], True, password)
    home.password_file.chmod(0o644)
    assert home.prepare() != password
    home.password_file.write_text("\n")
    assert len(home.prepare()) > 32


def test_only_loopback_is_added_to_the_proxys_exemptions(no_proxies, monkeypatch):
    assert no_proxy_for_loopback() == {}
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.example")
    monkeypatch.setenv("NO_PROXY", ".internal")
    assert no_proxy_for_loopback() == {
        "https_proxy": "http://proxy.example",
        "no_proxy": ".internal,127.0.0.1,localhost",
    }


@pytest.mark.slow
def test_a_close_ignores_profiles_settings_files_and_proxies_and_the_users_home(
    books, webhook, tmp_path, no_proxies
):
    elsewhere, users = f"http://127.0.0.1:{webhook.server_port}", tmp_path / ".prefect"
    database = f"sqlite+aiosqlite:///{users}/prefect.db"
    users.mkdir()
    (users / "profiles.toml").write_text(
        f'active = "work"\n[profiles.work]\nPREFECT_API_URL = "{elsewhere}/api"\n'
    )
    (books.root / ".env").write_text(f"PREFECT_API_URL={elsewhere}/api\nPREFECT_HOME={users}\n")
    (books.root / "prefect.toml").write_text(
        f'[api]\nurl = "{elsewhere}/api"\n[server.database]\nconnection_url = "{database}"\n'
    )
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
    environment |= {"HOME": str(tmp_path), "PREFECT_PROFILE": "work"}
    environment |= {"PREFECT_API_DATABASE_CONNECTION_URL": database}
    environment |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), elsewhere)

    result = books.month(SOUND).spawn("close", "2026-11", env=environment, cwd=books.root)

    assert result.returncode == 0, result.stderr
    assert "Prefect server: Tieout's own, at http://127.0.0.1:" in result.stderr
    assert webhook.calls == []
    assert [path.name for path in users.iterdir()] == ["profiles.toml"]
    with closing(sqlite3.connect(tmp_path / ".tieout" / "prefect.db")) as kept:
        assert kept.execute("select state_name from task_run").fetchall() == [("Completed",)] * 9


@pytest.mark.slow
def test_the_temporary_server_wants_its_password_its_own_host_and_its_own_origin(
    books, home, no_proxies, monkeypatch
):
    with own_server(home) as server, httpx.Client(timeout=PATIENCE) as client:
        login = tuple(home.password_file.read_text().strip().split(":"))
        port = server.address.rpartition(":")[2]

        def status(auth=login, **headers):
            url = f"{server.address}/api/flow_runs/filter"
            return client.post(url, auth=auth, headers=headers).status_code

        assert [status(), status(origin=server.address), status(host=f"localhost:{port}")] == [
            200
        ] * 3
        assert [status(None), status(("tieout", "guess"))] == [401, 401]
        foreign = ["http://site.example", "null", "http://127.0.0.1:1", f"{server.address}.example"]
        assert {status(origin=origin) for origin in foreign} == {403}
        assert status(host=f"site.example:{port}") == 403

        def handshake(password, origin=None):
            url = f"ws://127.0.0.1:{port}/api/events/out"
            with connect(url, subprotocols=["prefect"], origin=origin) as socket:
                socket.send(f'{{"type": "auth", "token": "{password}"}}')
                return socket.recv(PATIENCE)

        assert "auth_success" in handshake(server.password, server.address)
        with pytest.raises(ConnectionClosed):
            handshake("guess")
        with pytest.raises(InvalidStatus, match="403"):
            handshake(server.password, foreign[0])

        # On Windows, a thread that waits on standard input stops libraries from loading.
        assert os.readlink(f"/proc/{server.process.pid}/fd/0") == os.devnull  # noqa: PTH115

        monkeypatch.setenv("PREFECT_API_URL", f"{server.address}/api")
        result = books.month(SOUND).run("close", "2026-11")
        assert (result.exit_code, "Set PREFECT_API_AUTH_STRING" in result.stderr) == (2, True)
    assert server.process.poll() == 0


@pytest.mark.slow
def test_a_server_that_hangs_as_it_starts_is_given_up(home, monkeypatch):
    monkeypatch.setenv(LIMIT, "1")
    home.prepare()
    with (
        FileLock(home.folder / "tieout.lock"),
        pytest.raises(ConnectionError, match="did not start within 1 s"),
        own_server(home),
    ):
        pass
    assert "Timeout" in home.log.read_text()
