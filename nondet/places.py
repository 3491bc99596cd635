"""The name by which pickles of release 4530f53 refer to `Location`. Nothing else imports this."""

from nondet.locations import Location as Place

__all__ = ["Place"]
