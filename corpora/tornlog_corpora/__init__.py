"""Data only. `known/SUITE/` has that suite's baseline, and a replayable folder for each entry."""
