"""The inbox: webhooks as they were received, and applying them in batches.

Receiving takes no lock. A batch takes its lane's advisory lock, INBOX_LANE, and then the rows of
all its channels at once. It passes over a shop whose channel is busy.
"""
