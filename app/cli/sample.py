"""The built-in table, and a row to predict for."""

import math
import random

CUSTOMER = {"months": 3, "monthly_fee": 89.5, "plan": "monthly", "support_calls": 4, "autopay": False}


def sample(rows: int = 3000) -> bytes:
    """Made-up customers, who leave more often when they are new, pay much or call support."""
    chance = random.Random(0)
    lines = ["months,monthly_fee,plan,support_calls,autopay,left"]
    for _ in range(rows):
        months, fee, calls = chance.randint(1, 72), chance.uniform(20, 110), int(chance.expovariate(0.5))
        plan, autopay = chance.choice(["monthly", "yearly", "family"]), chance.random() < 0.5
        risk = -1.5 - months / 16 + fee / 50 + calls / 2 + 1.5 * (plan == "monthly") - autopay
        left = chance.random() < 1 / (1 + math.exp(-risk))
        lines.append(f"{months},{fee:.2f},{plan},{calls},{str(autopay).lower()},{'yes' if left else 'no'}")
    return "\n".join(lines).encode()
