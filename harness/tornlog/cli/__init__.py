"""The `tornlog` command."""
