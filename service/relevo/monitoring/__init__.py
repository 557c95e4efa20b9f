"""What happened, and the SLA forecast."""
