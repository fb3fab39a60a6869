"""These are the routes under /v1, with a module for each subject."""
