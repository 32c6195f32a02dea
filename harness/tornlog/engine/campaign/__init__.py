"""`campaign`: coverage-guided search, in short shards that share nothing."""
