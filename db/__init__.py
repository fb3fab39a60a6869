"""This package holds every table and query, in a folder for each subject.

The modules beside the folders are shared by the subjects, or span several: transactions and their
time limits, locks, jobs, calls to platforms, encryption, counters, pruning and restores.

A function takes the caller's transaction, and says which locks it expects to be held. Each folder's
docstring lists the locks that it takes, and docs/architecture.md has their order.
"""
