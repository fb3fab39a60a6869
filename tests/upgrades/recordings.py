"""What earlier versions left behind, a folder for each. A recording is never changed."""

import json
from pathlib import Path

from temporalio.client import WorkflowHistory

FOLDER = Path(__file__).with_name("recorded")
SECRET_KEY = "the key that the recorded rows are sealed with"
# Their answers do not change with the time of asking.
LISTS = ("/v1/orders", "/v1/products", "/v1/events", "/v1/inbox", "/v1/detections")


def versions():
    return sorted(path.name for path in FOLDER.iterdir())


def lines(version, name):
    return [json.loads(line) for line in (FOLDER / version / name).read_text().splitlines()]


def histories(version):
    found = lines(version, "histories.jsonl")
    return [WorkflowHistory.from_json(line["id"], line["history"]) for line in found]


def workflow_of(history):
    return history.events[0].workflow_execution_started_event_attributes.workflow_type.name
