"""From recorded routes, mounts and middleware to endpoints, the same way for every framework."""
