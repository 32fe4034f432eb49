"""Rewrites a fixed-length BERT graph so that it does less work.

Any result is only a candidate, until it has agreed with the delivered graph.

`compact` makes one graph for every length, where the model is a plain enough BERT. `padded` makes
graphs of shorter fixed lengths from nearly any. A size says nothing about meaning: in BERT-tiny
both the length and the hidden size are 128. So `layout` says where in a tensor the sequence lies,
`rules` carries that through each operator, starting from the inputs, and only those places shrink.
Both kinds gain from `attention` and `first_token`.
"""
