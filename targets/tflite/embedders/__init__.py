"""TFLite models that answer Embed."""
