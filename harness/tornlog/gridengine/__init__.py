"""Grid Engine: its accounting files, and the gap before a finished job reaches them."""
