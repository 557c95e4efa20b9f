"""The `relevo` command."""
