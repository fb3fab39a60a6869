"""Handle signing in and out, and the buttons. Each button does just what its API route does.

A double click sends one twice, so finding that it has been done already is no failure.
"""

from web.dashboard.actions import channels, matching, replaying, shipments, signing_in
from web.dashboard.actions.routers import for_anyone, for_operators, for_support

SUBJECTS = (signing_in, channels, matching, shipments, replaying)
ROUTERS = (for_anyone, for_support, for_operators)
