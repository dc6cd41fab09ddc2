"""Small estates around the present moment. 20 PTUs of the default model serve 250 of the default calls a minute."""

import base64
import json
import time

from ptu_simulator.api import identity
from ptu_simulator.catalogue import GLOBAL_STANDARD
from ptu_simulator.deployment import Deployment
from ptu_simulator.profiles import Constant
from ptu_simulator.times import DAY, HOUR

OBJECT_ID = "0b1ec700-1111-4222-8333-444455556666"


def ago(hours):
    return (int(time.time() // 3600) - hours) * HOUR


def provisioned(name="chat", requests=125, **settings):
    return Deployment(name, **{"capacity": 20, "created": ago(0) - 9 * DAY, "traffic": Constant(requests)} | settings)


def standard(name="overflow", **settings):
    return Deployment(name, capacity=1000, sku=GLOBAL_STANDARD, created=ago(0) - 9 * DAY, **settings)


def issue_jwt(monkeypatch):
    """Makes the simulator's tokens look like Entra's, and returns the one that it will issue."""
    claims = base64.urlsafe_b64encode(json.dumps({"oid": OBJECT_ID, "upn": "pat@zq.example"}).encode()).decode()
    token = f"eyJhbGciOiJub25lIn0.{claims.rstrip('=')}.c2lnbmF0dXJl"
    monkeypatch.setattr(identity, "issue_token", lambda _: token)
    monkeypatch.setattr(identity, "token_expiry_seconds", lambda given: time.time() + 60 if given == token else None)
    return token
