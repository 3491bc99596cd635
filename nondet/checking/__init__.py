"""Exploring every choice as verification. These are clients of the public API."""
