"""The cluster that the environment names. The command line reads this before it loads anything slow."""

import os


def default_address() -> str | None:
    """RAY_ADDRESS, unless that is a URL, as it is for Ray's Jobs CLI and Ray Client. We cannot join those."""
    address = os.environ.get("RAY_ADDRESS", "")
    return address if address and "://" not in address else None
