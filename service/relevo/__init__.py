"""Relevo: work queues and a scheduler for software robots."""
