"""Hugging Face image classifiers, which answer as transformers' pipeline does."""
