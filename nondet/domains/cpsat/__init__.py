"""The solver behind `optimize`: `translation` states the rules to CP-SAT, and `runs` solves them or finds a clash."""
