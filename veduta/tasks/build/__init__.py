"""A worker's part in making a store: one shard, its codes, or a term of the model."""
