"""Models without the daemon: for `guide.load`, and for commands that are given a path."""
