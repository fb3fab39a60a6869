"""Build what operators are shown: status, findings, reports and an order's story."""
