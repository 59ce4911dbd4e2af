"""Run as a module, this rewrites the page's table of settings."""

import re
from pathlib import Path

from app.settings import Settings

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/settings.md"


def page_with_current_settings():
    lines = ["| Variable | Default | Meaning |", "|---|---|---|"]
    for name, field in sorted(Settings.model_fields.items()):
        value = str(field.default).lower() if isinstance(field.default, bool) else field.default
        default = "" if value is None else f"`{value}`"
        lines.append(f"| `FITSERVE_{name.upper()}` | {default} | {field.description} |")
    prose, marker, _ = PAGE.read_text().rpartition("-->\n")
    return f"{prose}{marker}\n" + "\n".join(lines) + "\n"


def test_page_lists_every_setting_as_it_is():
    assert PAGE.read_text() == page_with_current_settings(), "run `python -m tests.docs.test_settings`"


def test_manual_and_deployment_files_name_only_real_settings():
    files = [*ROOT.glob("docs/*.md"), ROOT / "Dockerfile", ROOT / "docker-compose.yml", ROOT / "deploy/kubernetes.yml"]
    named = {name for file in files for name in re.findall(r"FITSERVE_(\w*[A-Z])\b", file.read_text())}

    assert named - {"URL", "API_KEY"} == {name.upper() for name in Settings.model_fields}  # Those two are a client's.


if __name__ == "__main__":
    PAGE.write_text(page_with_current_settings())
