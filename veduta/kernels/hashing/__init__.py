"""The paper's hyperplane hashing: the hash functions, how they are learned, and the look-up."""
