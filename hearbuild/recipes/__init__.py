"""Recipes choose the utterance to re-voice and its new voice. They know nothing of tasks."""

from hearbuild.recipes.recipe import Candidate, Recipe

__all__ = ["Candidate", "Recipe"]
