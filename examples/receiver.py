"""Keeps one row for each order to ship, however often an event is repeated.

WEBHOOK_SECRET=whsec_... uvicorn examples.receiver:app --port 8080
"""

import json
import os
import sqlite3

from fastapi import FastAPI, HTTPException, Request
from standardwebhooks import Webhook, WebhookVerificationError

app = FastAPI()
webhook = Webhook(os.environ["WEBHOOK_SECRET"])
db = sqlite3.connect("orders.db")
db.execute("CREATE TABLE IF NOT EXISTS orders (key PRIMARY KEY, id, occurred_at, data)")

# A replayed event is older by both measures. After a restore of Sooner, only the ids go back.
KEEP_THE_LATEST = """
    INSERT INTO orders VALUES (:key, :id, :occurred_at, :data)
    ON CONFLICT (key) DO UPDATE SET id = :id, occurred_at = :occurred_at, data = :data
    WHERE :id > id OR :occurred_at > occurred_at
"""


@app.post("/sooner", status_code=204)
async def receive(request: Request) -> None:
    try:
        body = webhook.verify(await request.body(), dict(request.headers))
    except WebhookVerificationError:
        raise HTTPException(401) from None
    with db:  # Commit first: Sooner does not send again what has been accepted.
        for event in body.get("items", [body]):  # A batch, or one event.
            if event["type"].startswith("order."):
                db.execute(KEEP_THE_LATEST, event | {"data": json.dumps(event["data"])})
