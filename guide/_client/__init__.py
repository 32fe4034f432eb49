"""Clients of the socket. They import only the standard library, so that they start quickly."""
