"""A worker's part in a search: scan its shards, which it keeps in a cache."""
