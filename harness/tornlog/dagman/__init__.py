"""DAGMan: its files at rest, and its behaviour across failures and reruns."""
