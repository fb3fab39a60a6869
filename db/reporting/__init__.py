"""What operators and support are shown: reports, status, alerts and an order's story.

Reading takes no lock. Sending alerts takes the advisory lock ALERTS, and never waits for it.
"""
