"""When each channel is polled, and a poll's life from due to finished.

Locks channels' rows: a poll waits for its channel, and a visit or a replan passes over a busy one.
Takes the advisory lock PLANS to replan, and a customer's row in `visits` for the cooldown.
"""
