"""Apply the inbox's webhooks in batches. `db.shops.inbox` receives and replays them.

A batch takes its lane's advisory lock, INBOX_LANE, and then the rows of all its channels at once.
It skips a shop whose channel is busy.
"""
