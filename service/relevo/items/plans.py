"""Planner settings for a transaction that looks items up by their keys.

A plan made for one queue takes it for empty if the statistics miss it, as they do a new one, and then walks the whole
queue for each item. A plan made for any queue does not.
"""

PLAN_BY_KEY = "SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"
PLAN_AS_USUAL = "SET LOCAL plan_cache_mode TO DEFAULT; SET LOCAL enable_seqscan TO DEFAULT"
