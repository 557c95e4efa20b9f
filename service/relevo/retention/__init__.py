"""Removes or archives old chains."""
