"""End-to-end tests drive the built `undaunted` command with real SDKs, on loopback."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def undaunted():
    path = Path(os.environ.get("UNDAUNTED_BIN", ROOT / "target/debug/undaunted"))
    assert path.exists(), f"{path} is missing: run `cargo build` first"
    return str(path)


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """The paths of a key and of its self-signed certificate for 127.0.0.1."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    key, certificate = (str(tmp_path_factory.mktemp("tls") / name) for name in ("key.pem", "certificate.pem"))
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    extra = ["-addext", "basicConstraints=critical,CA:FALSE", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *extra], check=True, capture_output=True)
    return key, certificate
