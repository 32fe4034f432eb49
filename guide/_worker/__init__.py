"""The process that holds one loaded model, and can crash or be stopped alone."""
