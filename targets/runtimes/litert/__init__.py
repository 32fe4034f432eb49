"""LiteRT: its sessions, and the choice of kernels for them."""
