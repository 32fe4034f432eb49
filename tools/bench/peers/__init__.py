"""What runs in the peers' own environment, where `guide` is not installed."""
