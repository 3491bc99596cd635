"""Readers turn people's files into instances. All of them get their lines from `text`."""
