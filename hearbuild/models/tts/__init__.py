"""Engines: the models that speak."""
