"""What Sooner keeps of a shop beside its orders: products, refetches and reconciliations.

Products are written under their channel's row lock. A reconciliation locks its own row after that.
"""
