"""Turns whatever was delivered into verified, immutable snapshots. Private to `guide`."""
