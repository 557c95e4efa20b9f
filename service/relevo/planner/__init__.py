"""What will happen: load, gaps and collisions."""
