"""What the Python frameworks have in common."""
