"""Downloads, against a small hub of our own on the loopback interface."""

import hashlib
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants

from tests.models.tiny_checkpoints import build_checkpoint, tiny_checkpoint
from workings.messages import WorkingsError
from workings.models.checkpoints import hub
from workings.models.checkpoints.loading import checkpoint_config, open_checkpoint
from workings.models.checkpoints.names import is_hub_name

MODEL = "someone/tiny"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.reply()

    def do_GET(self):
        self.server.fetched.append(self.path.rpartition("/")[2])
        self.wfile.write(self.reply())

    def reply(self):
        self.server.requests += 1
        data = self.server.files.get(self.path.rpartition("/")[2]) if MODEL in self.path else None
        status, code = self.server.refusal or (
            (404, "EntryNotFound") if data is None else (200, "")
        )
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(data or b"").hexdigest())
        self.send_header("Content-Length", str(len(data or b"")))
        self.end_headers()
        return data or b""

    def log_message(self, *args):
        pass


@pytest.fixture
def point_at(tmp_path, monkeypatch):
    def point(port):
        endpoint = f"http://127.0.0.1:{port}"
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)

    return point


@pytest.fixture
def server(point_at):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = files_of(tiny_checkpoint("llama"))
        server.fetched, server.requests, server.refusal = [], 0, None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        point_at(server.server_port)
        yield server
        server.shutdown()


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("shard_size", ["1GB", "8KB"])
def test_a_model_is_downloaded_once_and_then_needs_no_network(server, tmp_path, shard_size):
    folder = build_checkpoint("llama", tmp_path / "source", shard_size=shard_size)
    server.files = files_of(folder) | {"pytorch_model.bin": b"never fetched"}
    network = open_checkpoint(MODEL)
    assert sorted(server.fetched) == sorted(files_of(folder))
    assert network.name == MODEL
    assert network.chat_template
    for name, weight in open_checkpoint(folder).weights.items():
        np.testing.assert_array_equal(network.weights[name], weight)

    server.requests = 0
    open_checkpoint(MODEL)
    checkpoint_config(MODEL)
    assert server.requests == 0


def test_counting_fetches_only_the_config(server):
    assert checkpoint_config(MODEL).d_model == 16
    assert server.fetched == ["config.json"]
    assert "decoder.w_embed" in open_checkpoint(MODEL).weights


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"config.json": None}, "the hub has no such model"),
        ({"config.json": b'{"model_type": "mamba"}'}, "model_type is mamba"),
        ({"model.safetensors": None, "pytorch_model.bin": b"x"}, "only as a pickle"),
        ({"model.safetensors": None}, "has no weights"),
        ({"tokenizer.json": None}, "has no tokenizer.json"),
    ],
)
def test_an_unusable_model_is_refused_before_its_weights_are_fetched(server, changes, message):
    server.files |= changes
    with pytest.raises(WorkingsError, match=message):
        open_checkpoint(MODEL)
    assert set(server.fetched) <= {"config.json"}


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        ((401, "RepoNotFound"), "the hub has no such model"),
        ((403, "GatedRepo"), "is gated"),
        ((503, ""), "HTTP 503.*HF_ENDPOINT"),
    ],
)
def test_a_refusal_is_explained(server, refusal, message):
    server.refusal = refusal
    with pytest.raises(WorkingsError, match=message):
        open_checkpoint(MODEL)


@pytest.mark.parametrize("accepts", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_hub_names_the_ways_round_it(point_at, monkeypatch, accepts):
    monkeypatch.setattr(hub, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if accepts:
            listener.listen()
        point_at(listener.getsockname()[1])
        with pytest.raises(WorkingsError, match=r"cannot be reached.*HF_ENDPOINT.*local folder"):
            open_checkpoint("gpt2")


def test_offline_mode_is_respected(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(WorkingsError, match="HF_HUB_OFFLINE"):
        open_checkpoint(MODEL)
    assert server.requests == 0


def test_a_cached_model_does_not_import_the_http_client(server, monkeypatch):
    open_checkpoint(MODEL)
    monkeypatch.setenv("HF_HUB_CACHE", constants.HF_HUB_CACHE)
    monkeypatch.setenv("HF_ENDPOINT", constants.ENDPOINT)
    script = (
        "import sys; from workings.models.checkpoints.loading import open_checkpoint;"
        f"open_checkpoint('{MODEL}'); assert 'huggingface_hub.file_download' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_which_names_are_the_hubs():
    assert all(map(is_hub_name, ["gpt2", "T5-small", "smollm2", "HuggingFaceTB/SmolLM2-1.7B"]))
    paths = [
        "hello",
        "gpt",
        "a/b.yaml",
        "./run",
        "../run",
        "/a/b",
        "a/b/c",
        "a\\b",
        "模型/一",
        "a/b\n",
    ]
    assert not any(map(is_hub_name, paths))
