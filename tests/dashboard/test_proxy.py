"""The server behind nginx, with TLS and a path prefix, as docs/deploy.md sets it up."""

import json
import os
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect
from serving import SMALL, eventually

from cellswarm import Client

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not (NGINX or os.environ.get("CI")), reason="needs nginx")
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        {documented}
        location /bare/ {{ proxy_pass {server}/; }}
    }}
}}
"""
CERTIFY = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN=proxy -addext"


@pytest.fixture(scope="module")
def proxy(server, tmp_path_factory):
    """Its address, without a prefix. Meanwhile SSL_CERT_FILE names its certificate."""
    folder = tmp_path_factory.mktemp("proxy")
    subprocess.run([*CERTIFY.split(), "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    manual = (Path(__file__).parents[2] / "docs" / "deploy.md").read_text()
    documented = re.search(r"```nginx(.*?)```", manual, re.DOTALL)[1].replace("http://127.0.0.1:8000", server.url)
    (folder / "nginx.conf").write_text(CONFIGURATION.format(port=port, documented=documented, server=server.url))

    def listens():
        assert nginx.poll() is None
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    command = NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"
    with subprocess.Popen(command) as nginx, pytest.MonkeyPatch.context() as patch:
        try:
            patch.setenv("SSL_CERT_FILE", str(folder / "certificate.pem"))
            eventually(listens)
            yield f"https://127.0.0.1:{port}"
        finally:
            nginx.terminate()


def test_the_api_and_its_clients_keep_the_prefix(server, proxy, cli):
    url, trusting = f"{proxy}/optimizer", ssl.create_default_context()
    with httpx.Client(headers=server.http.headers, verify=trusting, trust_env=False, timeout=120) as http:
        accepted = http.post(f"{url}/jobs", json=SMALL)
        job = accepted.json()["id"]
        assert accepted.headers["Location"] == f"/optimizer/jobs/{job}"
        assert '"succeeded"' in http.get(f"{url}/jobs/{job}/events").text
        assert http.get(f"{url}/jobs/").headers["Location"] == f"{url}/jobs"
    with Client(url, server.token) as client:
        assert client.status(job)["state"] == "succeeded"
    shown = cli("status", job, "--json", "--url", url, env=os.environ | {"CELLSWARM_TOKEN": server.token})
    assert json.loads(shown.stdout)["id"] == job


@pytest.mark.parametrize("prefix", ["//elsewhere.example", "/a b", '/"><script>', "/..", "relative"])
def test_a_prefix_that_is_no_plain_path_is_not_used(server, prefix):
    schema = server.http.get("/openapi.json", headers={"X-Forwarded-Prefix": prefix}).json()
    assert schema["servers"] == [{"url": "."}]


@pytest.mark.parametrize("prefix", ["/optimizer", "/bare"])
def test_the_dashboard_and_the_docs_work_whether_or_not_the_prefix_is_named(server, proxy, browser, prefix):
    job, answers = server.wait(server.submit(SMALL | {"name": "behind a proxy"})), []
    with browser.browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.on("response", lambda response: answers.append((response.url, response.status)))
        page.goto(f"{proxy}{prefix}/#token={server.token}")
        page.locator(f'a[href="#/jobs/{job["id"]}"]').click()
        expect(page.locator(".js-plotly-plot").first).to_be_visible()
        page.get_by_role("link", name="API", exact=True).click()
        page.locator('[data-path="/healthz"]').click()
        with page.expect_response(f"{proxy}{prefix}/healthz"):
            page.get_by_role("button", name="Execute").click()
    assert [(url, status) for url, status in answers if status >= 400] == []
