"""Varlink on a Unix socket. Only `connection` and `server` do I/O."""

# The interfaces that the daemon serves. Each is defined in the `.varlink` file of its name.
PUBLIC = "org.optimizationguide"
CONTROL = "org.optimizationguide.control"
SERVICE = "org.varlink.service"
