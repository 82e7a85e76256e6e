"""A release in other forms."""
