"""Skip the schedules that differ from another only in the order of independent steps."""
