"""Turn a program that has been proved into Python source."""
