"""This package holds records and pure rules. Nothing does I/O, and the time is an argument.

Each subject has a folder, named as in `db`. The public modules, and those that all subjects share,
are at the top level.
"""
