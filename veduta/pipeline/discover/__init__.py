"""Find what repeats in a collection, with no query."""
