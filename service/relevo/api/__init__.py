"""The HTTP API.

A module's `ROUTES` are served under /api/v1 and need a token. Its `ROOT_ROUTES` are served at the paths that they
name, with no check but their own.
"""
