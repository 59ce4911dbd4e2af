"""Run as a module, this rewrites the page's table of settings."""

import re
from pathlib import Path

from app.settings import Settings

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/operations.md"


def page_with_current_settings():
    lines = ["| Variable | Default | Meaning |", "|---|---|---|"]
    for name, field in sorted(Settings.model_fields.items()):
        default = "" if field.default is None else f"`{str(field.default).lower()}`"
        lines.append(f"| `FITSERVE_{name.upper()}` | {default} | {field.description} |")
    prose, marker, _ = PAGE.read_text().rpartition("-->\n")
    return f"{prose}{marker}\n" + "\n".join(lines) + "\n"


def test_page_lists_every_setting_as_it_is():
    assert PAGE.read_text() == page_with_current_settings(), "run `python -m tests.processes.test_operations_page`"


def test_deployment_files_name_only_real_settings():
    files = ("docs/operations.md", "Dockerfile", "docker-compose.yml", "deploy/kubernetes.yml")
    named = {name for file in files for name in re.findall(r"FITSERVE_(\w*[A-Z])\b", (ROOT / file).read_text())}

    assert named == {name.upper() for name in Settings.model_fields}


if __name__ == "__main__":
    PAGE.write_text(page_with_current_settings())
