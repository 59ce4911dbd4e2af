"""SVG plots of reports, evaluations and datasets."""
