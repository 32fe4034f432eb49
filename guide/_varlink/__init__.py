"""Varlink on a Unix socket. Only `connection` and `server` do I/O."""
