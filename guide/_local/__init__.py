"""`guide.load`: a model in the caller's own process, with no daemon."""
