"""Every `sh` block of the manual runs against a real server, and prints what its `#>` lines say.

In those lines `…` stands for any text. A block that cannot run here, such as a deployment's, is marked `shell`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.service import PROGRAMS, running_service

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


FUNCTIONS, FIRST_MODEL, *_ = blocks(ROOT / "docs/tutorial.md")


@pytest.fixture(scope="module")
def shell(tmp_path_factory, need):
    """Runs a script as a reader would who has followed the tutorial to its first model. An HTTP error fails it."""
    need("curl")
    need("jq")
    folder = tmp_path_factory.mktemp("reader")
    (folder / ".venv").symlink_to(sys.prefix)
    (folder / ".curlrc").write_text("silent\nshow-error\nfail-with-body\nnoproxy = *\n")
    environment = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", "CURL_HOME": str(folder)}

    def run(script):
        script = (FUNCTIONS + script).replace("localhost:8000", service.url.removeprefix("http://"))
        command = ["bash", "-e", "-o", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    with running_service(folder=folder, data_dir=folder / ".fitserve") as service:
        (service.data_dir / "admin.key").write_text(service.key)
        run(FIRST_MODEL)
        yield run


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_commands_print_what_the_page_says(request, shell, page):
    script = "".join(blocks(page))
    if '"embedding"' in script:
        request.getfixturevalue("hub_model")
    promised = re.findall(r"^#> (.*)", script, re.MULTILINE)

    output = rest = shell(script)

    assert promised
    for line in promised:
        found = re.search(".*?".join(map(re.escape, line.split("…"))), rest)
        assert found, f"{line}\nis not in its place in\n{output}"
        rest = rest[found.end() :]


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("docs/*/*.md"))], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
