import re

import pytest

from tests.support.api import ADMIN_KEY


class Visitor:
    """Does what the console's script does, with one cookie of its own and no key."""

    def __init__(self, api):
        self.api = api
        self.cookie = ""

    def request(self, method, path, headers=(), **options):
        request = self.api.build_request(method, path, headers={"Cookie": self.cookie, **dict(headers)}, **options)
        del request.headers["Authorization"]
        reply = self.api.send(request, follow_redirects=False)
        self.cookie = reply.headers.get("set-cookie", self.cookie).partition(";")[0]
        return reply

    @property
    def token(self):
        return re.search(r'name="csrf-token" content="(\w+)"', self.get("/ui/sign-in").text)[1]

    @property
    def signed_in(self):
        return self.get("/ui").status_code == 200

    def get(self, path):
        return self.request("GET", path)

    def post(self, path, headers=(), **options):
        return self.request("POST", path, {"X-CSRF-Token": self.token, **dict(headers)}, **options)

    def sign_in(self, key, **fields):
        return self.post("/ui/sign-in", json={"key": key, **fields})


@pytest.fixture
def stranger(api):
    return Visitor(api)


@pytest.fixture
def visit(api):
    """Signs in with a new key of some scope, or else with the admin key."""

    def signed_in(scope=None, **options):
        visitor = Visitor(api)
        key = api.key(scope, **options)["Authorization"].removeprefix("Bearer ") if scope else ADMIN_KEY
        assert visitor.sign_in(key).status_code == 204
        return visitor

    return signed_in
