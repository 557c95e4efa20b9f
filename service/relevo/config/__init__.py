"""Configuration as code: export and apply.

Each module here that has a `KIND` (see `kind.py`) is one section of the file.
"""
