"""Recipes, overrides and search spaces, checked before anything starts."""
