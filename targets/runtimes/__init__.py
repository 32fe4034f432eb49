"""The runtimes that families share. Nothing here knows of a family."""
