"""The gates that a take must pass, one file each."""
