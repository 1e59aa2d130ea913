"""Matrix products in 8 bits, and the layers of a network that are made of them."""
