"""Models by name, on a hub that the test serves and in huggingface_hub's cache."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from machines import LAPTOP

import accel_probe

COMMIT = "a" * 40
CONFIG = b"""{"model_type": "llama", "hidden_size": 256, "num_attention_heads": 4,
    "vocab_size": 100, "num_hidden_layers": 2, "intermediate_size": 512}"""
TREE = [{"type": "file", "path": "config.json", "size": len(CONFIG)}]
PAGES = {
    "/api/models/org/name/revision/main": json.dumps({"sha": COMMIT}).encode(),
    f"/api/models/org/name/tree/{COMMIT}": json.dumps(TREE).encode(),
    f"/org/name/resolve/{COMMIT}/config.json": CONFIG,
}


@pytest.fixture
def requests(monkeypatch, tmp_path):
    seen = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path)
            body = PAGES.get(self.path.partition("?")[0], b"")
            self.send_response(200 if body else 404)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield seen
        server.shutdown()


def test_a_hub_model_is_fetched_once(requests):
    assert accel_probe.inspect("hf://org/name").format == "config"
    assert len(requests) == len(PAGES)
    ranking = accel_probe.select("hf://org/name", profiles=LAPTOP)
    assert "hf download org/name --local-dir org/name" in str(ranking)
    assert accel_probe.choose("hf://org/name", profiles=LAPTOP).path == "hf://org/name/config.json"
    with pytest.raises(accel_probe.InputError, match="not in the Hugging Face cache"):
        accel_probe.race("hf://org/name")
    assert len(requests) == len(PAGES)
    with pytest.raises(accel_probe.InputError, match="no such model"):
        accel_probe.inspect("hf://org/other")


def test_a_downloaded_model_needs_no_request(requests, tmp_path):
    config = tmp_path / "models--org--name/snapshots" / COMMIT / "config.json"
    config.parent.mkdir(parents=True)
    config.write_bytes(CONFIG)
    assert accel_probe.choose("org/name", profiles=LAPTOP).path == str(config)
    assert not requests
