"""Fetching AMI and ICSI from their owners."""
