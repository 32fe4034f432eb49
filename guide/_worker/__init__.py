"""The process that holds one loaded model, and can crash or be stopped alone.

`opening`, `process`, `batch_queue` and `subprocesses` are its parent's side, and import no numpy.
"""
