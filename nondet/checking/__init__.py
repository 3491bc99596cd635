"""Exploring every choice as verification. These are programs and searches like any user's."""
