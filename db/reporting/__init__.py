"""Gather what operators and support see: reports, status, alerts and an order's story.

This folder also keeps heartbeats, leader leases and the dashboard's sign-outs. Reading takes no
lock. Sending alerts takes the advisory lock ALERTS, and never waits for it.
"""
