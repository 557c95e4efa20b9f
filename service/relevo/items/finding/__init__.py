"""Searches, lists and counts of items."""
