from pathlib import Path

from app.learning.catalogue.manual import page


def test_the_manual_lists_the_catalogue_as_it_is():
    written = (Path(__file__).parents[2] / "docs" / "algorithms.md").read_text(encoding="utf-8")

    assert written == page(), "Run: python -m app.learning.catalogue.manual > docs/algorithms.md"
