"""A made-up table with every type of column."""

import random
from datetime import date, timedelta

FEATURES = ["age", "income", "plan", "zone", "member", "joined", "note"]
WORDS = ["late", "refund", "happy", "broken", "thanks", "again", "slow", "größe", "never", "great", "bill", "call"]


def customers(count=300, seed=0):
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        row = {
            "age": draw.randint(18, 80),
            "income": round(draw.lognormvariate(3, 0.5), 2) if draw.random() > 0.1 else None,
            "plan": draw.choice(["basic", "gold", "NA"]),
            "zone": draw.choice(["1", "01", "2", "x"]),
            "member": draw.random() < 0.5,
            "joined": str(date(2020, 1, 1) + timedelta(draw.randrange(1500))),
            "note": " ".join(draw.choices(WORDS, k=9)),
        }
        risk = row["age"] / 30 + (row["plan"] == "basic") + (row["zone"] == "1") - row["member"]
        risk += ("refund" in row["note"]) + draw.gauss(0, 0.3)
        rows.append(
            row | {"left": "yes" if risk > 2.3 else "no", "tier": min(max(int(risk), 1), 3), "spend": 10 * risk}
        )
    return rows


def unlabelled(count, seed=1):
    return [{name: row[name] for name in FEATURES} for row in customers(count, seed)]
