"""Turns what the server answered into findings. One file per check; `judge` runs them all."""
