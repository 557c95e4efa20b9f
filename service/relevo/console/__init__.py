"""The web console. A module's `ROUTES` need a signed-in person, and its `PUBLIC_ROUTES` do not."""
