"""Image classification, over a graph of any family. Only a model that does it imports Pillow."""
