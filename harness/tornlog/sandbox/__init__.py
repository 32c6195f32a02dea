"""Processes that we can lose, scratch folders and the cache of real programs."""
