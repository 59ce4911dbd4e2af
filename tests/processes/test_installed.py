"""The package as users install it: outside the checkout, with only the dependencies that it declares."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.service import PROGRAMS, start

ROOT = Path(__file__).parents[2]


def uv(*words):
    subprocess.run([PROGRAMS / "uv", "--quiet", *words], check=True)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    uv("venv", "--python", sys.executable, folder)
    return folder


@pytest.fixture(params=["wheel", "git"])
def package(request, tmp_path):
    if request.param == "git":
        if not (ROOT / ".git").exists():
            pytest.skip("this is not a git checkout")
        return f"git+{ROOT.as_uri()}"
    uv("build", "--out-dir", tmp_path / "dist", ROOT)
    return next((tmp_path / "dist").glob("*.whl"))


def test_demo_prints_a_curl_line_that_works(environment, package, tmp_path, need):
    need("curl")
    locked = ["--constraints", ROOT / "requirements.lock"]
    uv("pip", "install", "--python", environment, *locked, "--reinstall-package", "fitserve", package)
    (tmp_path / "app.py").write_text("raise SystemExit('This is the user\\'s own app.')")

    demo = start([environment / "bin/fitserve", "demo", "--port", 0], tmp_path / "log", {"PYTHONDONTWRITEBYTECODE": ""})
    try:
        demo.wait_until(lambda: any(end in demo.log.read_text() for end in ("Ctrl-C", "did not finish")), 300)
        lines = [line for line in demo.log.read_text().splitlines() if line.startswith("curl ")]
        assert lines, demo.log.read_text()
        reply = subprocess.run(lines[0], shell=True, capture_output=True, check=True).stdout
    finally:
        demo.stop()

    assert json.loads(reply)["predictions"] == ["yes"]  # By the sample's formula, nine in ten like this one leave.
    assert demo.process.returncode == 0
    assert (tmp_path / ".fitserve/admin.key").read_text().strip() not in demo.log.read_text()
