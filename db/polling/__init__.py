"""Decide when each channel is polled, and follow a poll from due to finished.

A poll waits for its channel's row lock, while a visit or a replan skips a busy channel. Before any
channel, a replan takes the advisory lock PLANS, and a visit locks its customer's row in `visits`.
"""
