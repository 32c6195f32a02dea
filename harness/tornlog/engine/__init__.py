"""The loop: generate, judge, group, shrink, store. It knows no system."""
