"""Data only.

`known/SUITE/` has that suite's baseline, and a replayable folder for each entry. `seeds/SUITE/`
has small undamaged inputs, and `dictionaries/` the words that `campaign` puts into them.
"""
