"""Rewrites a fixed-length BERT graph to a shorter length.

A size says nothing about meaning: in BERT-tiny both the length and the hidden size are 128. So
`layout` says where in a tensor the sequence lies, `rules` carries that through each operator,
starting from the inputs, and `rewrite` shrinks just those places. The result is only a candidate,
until it has agreed with the delivered graph.
"""
