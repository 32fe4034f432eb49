"""Races the checkout against the latest release."""
