"""What one worker does for `discover`."""
