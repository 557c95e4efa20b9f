"""Turns exported queue and trigger definitions into a file for `relevo apply`."""
