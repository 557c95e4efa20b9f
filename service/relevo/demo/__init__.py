"""The service on throw-away data, with examples at work."""
