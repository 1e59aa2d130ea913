"""What a search returns, and the forms in which people take it away."""
