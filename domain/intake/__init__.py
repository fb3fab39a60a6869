"""Define webhooks as they are stored, and the notices that they carry."""
