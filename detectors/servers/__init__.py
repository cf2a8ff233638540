"""One file per server framework: what a route, a mount and a guard look like."""
