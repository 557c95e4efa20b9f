"""Items and work as a client sees them that keeps no lease token, as Orchestrator's do."""
