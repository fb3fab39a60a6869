"""Getting events to the user's endpoints."""
