"""When each channel is polled, and what a poll asks for."""
