"""Configuration as code: export and apply."""
