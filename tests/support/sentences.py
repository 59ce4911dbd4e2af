"""Made-up tagged sentences. `Paris` and `Jordan` are people or places, as their neighbours say."""

import random

FIRST = ["Ada", "Paris", "Jordan", "Omar", "Mei", "Zoë"]
LAST = ["Stone", "Reyes", "Okafor", "Lind"]
PLACES = ["Paris", "Jordan", "Lima", "New York", "San Juan", "Oslo"]
FILLERS = ["well", "today", "?", "NA", "null", "007", '"', ",", "again", "then", "so", "now"]


def sentences(count=150, seed=0, first_id=1):
    draw, rows = random.Random(seed), []
    for number in range(first_id, first_id + count):
        person = [draw.choice(FIRST), *[draw.choice(LAST)] * (draw.random() < 0.6)]
        phrases = [
            [("met", "O"), *_span(person, "person")],
            [("in", "O"), *_span(draw.choice(PLACES).split(), "place")],
            *([(word, "O" if draw.random() < 0.95 else "B-place")] for word in draw.choices(FILLERS, k=3)),
        ]
        draw.shuffle(phrases)
        rows += [{"sentence": number, "token": token, "tag": tag} for phrase in phrases for token, tag in phrase]
    return rows


def _span(words, kind):
    return [(word, f"{'I' if place else 'B'}-{kind}") for place, word in enumerate(words)]
