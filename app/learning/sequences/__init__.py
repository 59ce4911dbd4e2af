"""Learning to tag: the rows that it takes, and its two algorithms, which both end as a `Tagger`."""
