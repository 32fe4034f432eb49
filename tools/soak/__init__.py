"""Abuses a real daemon for minutes, with a seed."""
