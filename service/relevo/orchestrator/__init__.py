"""The door for clients of UiPath Orchestrator's queue API. It only translates."""
