"""Native messaging: how browser extensions reach the daemon. Launchers name this package."""
