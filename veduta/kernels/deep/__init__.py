"""Work on a backbone's output: its patches, a detector on them, and the boxes that it finds."""
