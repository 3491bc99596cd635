"""The world of one branch, which tests, tasks and threads share."""
