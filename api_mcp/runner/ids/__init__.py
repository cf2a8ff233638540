"""Puts the right ID in the right place: what each parameter asks for, what was seen, and which of it fits."""
