"""Fitting into the desktop: its service manager, and the usual causes of trouble."""
