"""What users bring: folders and buckets of pictures, and tables about them."""
