"""What robots do: claim, send heartbeats and report, and what happens when they fall silent."""
