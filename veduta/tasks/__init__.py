"""What one worker does: read from storage, call kernels, then write or return."""
