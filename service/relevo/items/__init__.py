"""The engine: add, claim, finish, retry and expire items."""
