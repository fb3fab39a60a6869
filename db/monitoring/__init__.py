"""Store stock monitors, their watches, their patrols, and what those detect.

A monitor's row is locked before its watches, detections and notifications. The advisory lock
MONITOR_SCHEDULE is held while Temporal's schedule is updated.
"""
