"""Native messaging: how browser extensions reach the daemon."""
