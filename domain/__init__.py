"""Records and pure rules. Nothing here does I/O, and the time is an argument.

Each subject has a folder, named as in `db`. Beside them lie the public modules, and those that
all subjects share.
"""
