"""What a table holds when no column is the target: clusters, maps, outliers and association rules."""
