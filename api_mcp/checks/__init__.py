"""Turns what the server answered into findings. One file per check; `probing` and `judge` run them all."""
