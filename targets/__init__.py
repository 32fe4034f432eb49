"""Names the targets, and turns a model's files into answers. Private to `guide`."""
