"""Find out what a program can reach and change."""
