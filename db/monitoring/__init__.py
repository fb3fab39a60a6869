"""Stock monitors: their watches, their patrols, and what those detect.

Locks a monitor's row, and then its watches, detections and notifications. Takes the advisory lock
MONITOR_SCHEDULE while Temporal's schedule is brought into step.
"""
