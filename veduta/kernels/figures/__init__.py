"""Find the pictures, ornaments, initials and stamps on a page."""
