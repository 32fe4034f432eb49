"""Changes a TFLite graph in memory."""
