"""The objects that a run creates: making them, keeping track of them and removing them."""
