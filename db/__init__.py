"""Every table and query, in a folder for each subject.

Beside the folders lies what they all use: transactions and their time limits, stalled sessions,
statement shapes, encryption, counters, pruning, the tables and the migrations.

A function takes the caller's transaction, and says which locks it expects to be held. Each folder's
docstring lists the locks that it takes, and docs/internals/architecture.md has their order.
"""
