"""A store as it was when it was opened: its images, their facts, filters and copies."""
