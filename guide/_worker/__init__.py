"""The process that holds one loaded model, and can crash or be stopped alone.

`__main__`, `loading` and `answers` run in it. `reading` runs in the short-lived process that a
`reader` starts. The rest is their parent's side, and imports no numpy.
"""
