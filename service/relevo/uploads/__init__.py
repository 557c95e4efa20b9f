"""Spreadsheets in, results out."""
