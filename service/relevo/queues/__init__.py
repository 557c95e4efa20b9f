"""Queue definitions, their folders, tags and schemas."""
