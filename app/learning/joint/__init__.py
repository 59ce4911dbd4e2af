"""Several targets: one split for all, the ordinary training for each, and the results side by side."""
