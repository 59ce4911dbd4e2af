"""Commands to paste into a shell."""

import json
import shlex

KEY = '-H "Authorization: Bearer $FITSERVE_API_KEY"'


def curl(address: str, *options: str) -> str:
    return " \\\n  ".join([f"curl {address}", *options])


def json_body(body: object) -> list[str]:
    """In ASCII, so that nothing in a user's text can act on a terminal."""
    return ['-H "Content-Type: application/json"', f"-d {shlex.quote(json.dumps(body))}"]
