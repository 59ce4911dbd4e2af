import io
import itertools
import random
from collections import Counter

import numpy as np
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.cli.score import score
from app.inference.sequences.grouping import cuts
from app.inference.sequences.tagger import Tagger
from app.inference.sequences.templates import Binning, Templates
from app.inference.tasks import Tagging
from app.inference.values import Values
from app.learning.metrics import score_all
from app.learning.targets import TAGGERS
from app.services.verifying import verify
from app.tables.columns import Column, ColumnType
from benchmarks.sequences import Library, span_f1
from tests.support.api import ok, refused
from tests.support.customers import customers
from tests.support.learning import LIMITS, checked, learn, problem_of, refusal, table_from, versions
from tests.support.protocols import CSV, WAYS, as_file
from tests.support.sentences import sentences

GROUPED = {"split": {"group": "sentence"}}
WHOLE = {"target": "tag", "split": {"group": "sentence", "test_size": 0}, "cv": {"method": "none"}}
TRAINING, NEW = sentences(), sentences(60, 1)
QUICK = settings(max_examples=60, derandomize=True, deadline=None)


def lists(rows, name):
    return [[row[name] for row in own] for _, own in itertools.groupby(rows, lambda row: row["sentence"])]


def cut_like(rows, tags):
    return lists([row | {"tag": tag} for row, tag in zip(rows, tags, strict=True)], "tag")


def outputs(version, rows):
    return version.outputs(**{name: [row[name] for row in rows] for name in version.inputs})


@pytest.fixture(scope="module")
def dataset(service):
    return service.upload(TRAINING)


@pytest.fixture(scope="module")
def tagger(service, dataset):
    return service.train(dataset, "tag", "tagger", algorithm="crf", cv={"folds": 2}, **GROUPED)


def test_the_crf_tags_as_crfsuite_does_with_the_same_features():
    library = Library.fit(lists(TRAINING, "token"), lists(TRAINING, "tag"))
    rows = NEW + [{"sentence": 0, "token": token} for token in ("met", "Wholly-New", "in", "Tromsø", "42")]

    version = learn(table_from(TRAINING), "crf", **WHOLE)

    assert cut_like(rows, version.bundle.task.predictions(outputs(version, rows))) == library.tag(lists(rows, "token"))


def test_the_hmm_gives_the_posteriors_of_its_counts():
    words, tags, alpha = [["a", "b"], ["a", "a", "b"], ["b", "b"]], [["x", "y"], ["x", "y", "y"], ["y", "x"]], 1e-9
    rows = [
        {"sentence": number, "token": word, "tag": tag}
        for number, pair in enumerate(zip(words, tags, strict=True))
        for word, tag in zip(*pair, strict=True)
    ]
    start, step = {"x": 2 / 3, "y": 1 / 3}, {"xx": 0, "xy": 1, "yx": 1 / 2, "yy": 1 / 2}
    emit = {"xa": 2 / 3, "xb": 1 / 3, "ya": 1 / 4, "yb": 3 / 4}
    paths = {(s, t): start[s] * emit[s + "b"] * step[s + t] * emit[t + "a"] for s in "xy" for t in "xy"}

    version = learn(table_from(rows), "hmm", params={"alpha": alpha}, **WHOLE)

    expected = [sum(chance for path, chance in paths.items() if path[at] == "x") / sum(paths.values()) for at in (0, 1)]
    assert version.outputs(sentence=[1, 1], token=["b", "a"])[:, 0] == pytest.approx(expected)


@QUICK
@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(1, 3))
def test_decoding_equals_trying_every_path(seed, length, tags):
    rng, task = np.random.default_rng(seed), Tagging(Column("", ColumnType.CATEGORY), tuple(range(tags)))
    weights, steps = rng.normal(0, 5, (length + 2, tags)), rng.normal(0, 5, (tags, tags))
    templates = Templates((Binning(0, 0, np.arange(length) + 0.5),))
    paths = np.array(list(itertools.product(range(tags), repeat=length)))
    odds = np.exp(weights[np.arange(length), paths].sum(axis=1) + steps[paths[:, :-1], paths[:, 1:]].sum(axis=1))

    values = Values(np.arange(float(length))[:, None], {0: np.full(length, "one", object)})
    found = Tagger(task, templates, np.arange(tags), weights, steps).predict(values)

    assert task.predictions(found) == paths[odds.argmax()].tolist()
    expected = [np.bincount(column, odds, tags) / odds.sum() for column in paths.T]
    np.testing.assert_allclose(task.probabilities(found), expected, atol=1e-12)


TAGS = ("O", "B-a", "I-a", "B-b", "I-b")


@QUICK
@given(st.lists(st.lists(st.tuples(*[st.sampled_from(TAGS)] * 2), min_size=1, max_size=6), min_size=1, max_size=4))
def test_span_f1_is_that_of_the_spans_read_one_by_one(pairs):
    task = Tagging(Column("", ColumnType.CATEGORY), TAGS)
    actual, predicted = ([[pair[side] for pair in own] for own in pairs] for side in (0, 1))
    y, said = (np.array([TAGS.index(tag) for own in side for tag in own]) for side in (actual, predicted))
    keys, places = np.array([(key / 8, place) for key, own in enumerate(pairs) for place in range(len(own))]).T

    found = score_all(task, y.astype(float), task.outputs(np.eye(5)[said], said, keys, places))["span_f1"]

    assert found == pytest.approx(span_f1(actual, predicted))


@pytest.mark.parametrize(
    ("actual", "predicted", "f1"),
    [
        ("S-a S-a B-a E-a", "B-a E-a B-a E-a", 2 / 5),
        ("walk walk sit", "walk sit sit", 0),
        ("B I B O", "B I O O", 2 / 3),
    ],
)
def test_other_schemes_mark_spans_too(actual, predicted, f1):
    task = Tagging(Column("", ColumnType.CATEGORY), tags := tuple({*actual.split(), *predicted.split()}))
    y, said = (np.array(list(map(tags.index, side.split()))) for side in (actual, predicted))
    found = task.outputs(np.eye(len(tags))[said], said, np.zeros(len(y)), np.arange(len(y)))

    assert score_all(task, y.astype(float), found)["span_f1"] == pytest.approx(f1)


@QUICK
@given(st.lists(st.integers(0, 6), max_size=30), st.integers(1, 8))
def test_the_parts_of_a_batch_job_divide_no_sequence(ids, size):
    ends = cuts(np.array(ids, np.int64), size)

    assert ends[-1] == len(ids)
    assert all(set(ids[:end]).isdisjoint(ids[end:]) for end in ends)
    assert ends[0] <= next((end for end in range(size, len(ids)) if set(ids[:end]).isdisjoint(ids[end:])), len(ids))


def test_sequences_and_their_copies_stay_whole_on_one_side():
    copied = TRAINING + [row | {"sentence": -row["sentence"]} for row in TRAINING]
    problem = problem_of(table_from(copied), "hmm", target="tag", **GROUPED)
    ids, sizes = np.array([abs(row["sentence"]) for row in copied]), Counter(row["sentence"] for row in copied)

    parts = [problem.test_numbers, *(problem.train_numbers[fold.check] for fold in problem.folds)]
    some = Counter(copied[row]["sentence"] for row in problem.train_numbers[problem.train.sample(100, 0)])

    assert sum(len(set(ids[part])) for part in parts) == 150
    assert some.items() <= sizes.items()
    assert 90 < some.total() <= 100


@pytest.mark.parametrize("algorithm", ["crf", "hmm"])
def test_numbers_and_categories_are_features_and_a_tagger_needs_no_words(algorithm):
    draw = random.Random(0)
    states = [(number // 20, number // 5 % 2) for number in range(600)]
    rows = [{"run": run, "pulse": round(draw.gauss(state, 0.5), 2), "tag": state} for run, state in states]
    rows = [row | {"lit": draw.random() < 0.5} for row in rows]

    measured, refit = versions(table_from(rows), target="tag", algorithm=algorithm, split={"group": "run"}, refit=True)

    assert (measured.inputs, measured.classes) == (refit.inputs, (0, 1)) == (["run", "pulse", "lit"], (0, 1))
    assert measured.metrics.cv["accuracy"] > 0.86  # A row alone allows 0.84.


@pytest.mark.parametrize("algorithm", TAGGERS)
def test_a_table_of_mixed_types_with_gaps_and_a_tag_that_some_folds_lack(algorithm):
    rows = [
        row | {"visit": number // 4, "tier": row["tier"] if number else 9} for number, row in enumerate(customers(80))
    ]

    version = learn(table_from(rows), algorithm, target="tier", split={"group": "visit"}, cv={"folds": 2})

    odd = dict.fromkeys(version.inputs) | {"visit": "new"}
    chances = version.bundle.task.probabilities(outputs(version, [odd, rows[1] | {"plan": "new", "age": 500}]))
    assert chances.sum(axis=1) == pytest.approx([1, 1])
    assert version.metrics.train["accuracy"] > version.metrics.baseline["accuracy"] + 0.1


def test_ids_that_start_again_are_pointed_out():
    again = learn(table_from(TRAINING + NEW), "hmm", **WHOLE)

    assert "own: 60, such as '1'" in again.told["scattered_sequences"].message
    assert "scattered_sequences" not in learn(table_from(TRAINING), "hmm", **WHOLE).told


@pytest.mark.parametrize(
    ("delimiter", "opening", "closing"), [("\t", '"', '"'), (",", '"', '"'), ("\t", '"So', 'now"')]
)
def test_tokens_that_are_quotes_swallow_no_rows(service, delimiter, opening, closing):
    text = f"sentence|token|tag\n1|{opening}|O\n1|Ada|B\n\n2|{closing}|O\n2|so|O\n".replace("|", delimiter)
    address = 'id,address,y\n1,"5 Elm St, Apt 4\nParis, France",a\n2,Lima,b\n'

    problem = refused(service.post("/datasets", files={"file": ("words", text)}), 422)

    assert "join lines 2 to 5" in problem["detail"]
    assert ok(service.get(f"/datasets/{service.upload(address)}"))["rows"] == 2


def test_a_search_chooses_by_span_f1():
    search = {"strategy": "halving", "space": {"alpha": [0.001, 0.01, 1e3, 1e4, 1e5, 1e6]}}

    version = learn(table_from(TRAINING), "hmm", target="tag", search=search, **GROUPED)

    assert (version.metric, version.params["alpha"] < 1) == ("span_f1", True)
    assert version.metrics.train["span_f1"] > 0.8 > version.metrics.baseline["span_f1"] == 0


def test_a_sequence_with_an_untagged_token_is_left_out_whole():
    version = learn(table_from([TRAINING[0] | {"tag": None}, *TRAINING[1:]]), "hmm", **WHOLE)

    assert version.rows.train == sum(row["sentence"] > 1 for row in TRAINING)
    assert "partly_tagged" in version.told


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"algorithm": "crf"}, "no_sequence_column"),
        ({"task": "sequence"} | GROUPED, "wrong_task"),
        ({"algorithm": "crf", "task": "classification"} | GROUPED, "wrong_task"),
        ({"algorithm": "crf", "preprocessing": {"text": "tfidf"}} | GROUPED, "bad_preprocessing"),
        ({"algorithm": "hmm", "threshold": 0.3} | GROUPED, "not_binary"),
    ],
)
def test_what_cannot_work_is_refused_before_a_job(options, code):
    assert refusal(table_from(TRAINING), target="tag", **options).code == code


@pytest.mark.parametrize(
    ("change", "split", "words"),
    [
        (lambda n, row: {"part": "test" if n > 301 else "train"}, {"column": "part"}, "would divide the sequence"),
        (lambda n, row: {"tag": None if row["tag"] == "O" else row["tag"]}, {}, "Tag every token"),
        (lambda n, row: {"sentence": None if n == 3 else row["sentence"]}, {}, "Row 3 has no 'sentence'"),
    ],
)
def test_a_table_that_would_break_sequences_says_so(change, split, words):
    table = table_from([row | change(number, row) for number, row in enumerate(TRAINING)])
    checked(table, **(options := {"target": "tag", "algorithm": "hmm", "split": {"group": "sentence", **split}}))

    with pytest.raises(Exception, match=words):
        problem_of(table, **options)


@pytest.mark.parametrize("way", WAYS)
def test_every_format_and_protocol_gives_each_sequence_its_answer_alone(service, tagger, way):
    own = [[row for row in NEW if row["sentence"] == number] for number in (1, 2, 3, 4)]
    alone = [service.predict(rows, "tagger") for rows in own]
    woven = sorted((place, number) for number, rows in enumerate(own) for place in range(len(rows)))

    tags, chances = WAYS[way](service, "tagger", [own[number][place] for place, number in woven])

    assert tags == [alone[number]["predictions"][place] for place, number in woven]
    assert chances in (None, [alone[number]["probabilities"][place] for place, number in woven])
    assert np.sum(alone[0]["probabilities"], axis=1) == pytest.approx(1)


@pytest.mark.parametrize("way", ["rows", "columns", CSV, "v2 binary"])
def test_a_question_mark_is_a_token_and_no_gap(service, tagger, way):
    rows = [{"sentence": number, "token": token} for number, token in enumerate(["?", None] * 20)]

    _, chances = WAYS[way](service, "tagger", rows)

    assert chances[0] != chances[1]


def test_neighbours_decide(service, tagger):
    reply = service.predict([{"sentence": "a", "token": word} for word in ["met", "Paris", "in", "Paris"]], "tagger")

    assert reply["predictions"] == ["O", "B-person", "O", "B-place"]
    refused(service.post("/predict", json={"model": "tagger", "rows": [{"token": "Paris"}]}), 422, "absent_column")
    nameless = {"model": "tagger", "rows": [{"token": "Paris"}], "allow_absent": True}
    refused(service.post("/predict", json=nameless), 422, "missing_sequence")
    assert service.predict([], "tagger")["predictions"] == []


def test_a_batch_job_and_an_export_cut_no_sequence(service, tagger, tmp_path):
    many = [row | {"sentence": f"{n}-{row['sentence']}"} for n in range(2**17 // len(NEW) + 2) for row in NEW]
    expected = [row[0] for row in service.predict(NEW, "tagger")["probabilities"]] * (len(many) // len(NEW))
    (tmp_path / "bundle.zip").write_bytes(service.get("/models/tagger/versions/1/export").content)
    (tmp_path / "rows.csv").write_bytes(content := as_file(many, CSV))

    score(tmp_path / "bundle.zip", tmp_path / "rows.csv", tmp_path / "out.csv", [], {}, LIMITS)
    job = service.run("/predict/batch", model="tagger", dataset=service.upload(content))

    assert many[2**17 - 1]["sentence"] == many[2**17]["sentence"]
    for file in (io.BytesIO(service.get(f"/jobs/{job['id']}/output").content), tmp_path / "out.csv"):
        assert pyarrow.csv.read_csv(file)[1].to_pylist() == expected
    assert not any(verdict.error for verdict in verify(service.context))


def test_an_evaluation_scores_spans_and_knows_sequences_by_their_tokens(service, dataset, tagger):
    predicted = cut_like(NEW, service.predict(NEW, "tagger")["predictions"])
    renamed = [row | {"sentence": f"x{row['sentence']}"} for row in TRAINING]

    new = ok(service.post("/evaluate", json={"model": "tagger", "rows": NEW, "slices": ["tag"], "against": 1}))
    old = ok(service.post("/evaluate", json={"model": "tagger", "rows": renamed}))

    assert new["metrics"]["span_f1"] == pytest.approx(span_f1(lists(NEW, "tag"), predicted))
    assert new["intervals"]["span_f1"][0] < new["metrics"]["span_f1"] < new["intervals"]["span_f1"][1]
    assert (new["fitted_rows"], old["fitted_rows"]) == (0, tagger["rows"]["train"])
    assert old["new_rows"]["metrics"] == pytest.approx(tagger["metrics"]["test"])
    assert (new["by_span"][0]["kind"], new["by_span"][0]["spans"]) == ("person", 60)


def test_an_evaluation_leaves_out_or_refuses_partly_tagged_sequences(service, tagger):
    gappy = [row | {"tag": None if row["tag"] == "O" else row["tag"]} for row in NEW]

    scored = ok(service.post("/evaluate", json={"model": "tagger", "rows": [NEW[0] | {"tag": None}, *NEW[1:]]}))

    assert scored["rows"] == sum(row["sentence"] > 1 for row in NEW)
    assert scored["notices"][0]["code"] == "partly_tagged"
    refused(service.post("/evaluate", json={"model": "tagger", "rows": gappy}), 422, "partly_tagged")


def test_the_typed_document_asks_for_an_id(service, tagger):
    cells = ok(service.get("/models/tagger/openapi.json"))["components"]["schemas"]["Row"]["properties"]

    assert (cells["sentence"]["type"], cells["token"]["type"]) == (["number", "string"], ["string", "null"])
    assert ok(service.get("/models/tagger/signature"))["sequence"] == "sentence"


def test_the_report_and_its_plots(service, tagger):
    base = "/models/tagger/versions/1"
    report, held = ok(service.get(f"{base}/report")), ok(service.get(f"{base}/predictions?format=json"))["items"]

    assert report["metrics"] == tagger["metrics"]["test"]
    assert report["findings"][0]["code"] == "beats_baseline"
    assert [item["label"] for item in held] == [row["tag"] for row in TRAINING]
    assert "importance" not in report["plots"]
    assert service.get(f"{base}/plots/confusion_matrix.svg").status_code == 200


def test_production_features_work_or_say_that_they_cannot(service, dataset):
    service.train(dataset, "tag", "live", algorithm="hmm", params={"alpha": 100}, **GROUPED)
    ok(service.put("/models/live/monitoring", json={"log": True}))
    answer = service.predict(sentences(60, 2, first_id=10**9), "live", coverage=0.9)
    watched, logged = ok(service.get("/models/live/monitoring")), ok(service.get("/models/live/log"))["items"][0]
    service.run("/models/live/retrain", dataset=dataset, changes={"params": {}})

    assert all(tag in allowed for tag, allowed in zip(answer["predictions"], answer["sets"], strict=True))
    assert not any(one["drifted"] for one in (*watched["drift"], watched["prediction_drift"]))
    assert logged["probabilities"] == answer["probabilities"][-1]
    for method, path, body in [
        ("POST", "/explain", {"model": "live", "rows": NEW[:3]}),
        ("POST", "/evaluate", {"model": "live", "rows": NEW, "against": "tag"}),
        ("GET", "/models/live/versions/1/importance", None),
        ("GET", "/models/live/versions/1/effects", None),
        ("POST", "/feedback", {"model": "live", "ids": ["a"], "labels": ["O"]}),
        ("POST", "/models/live/update", {"dataset": dataset}),
        ("POST", "/models/live/versions/1/learning-curve", None),
        ("PUT", "/models/live/traffic", {"shadow": 2}),
    ]:
        refused(service.request(method, path, json=body), 422, "unsupported_task")
    assert ok(service.post("/models/live/promote", json={"version": 2}))["promoted"]


def test_the_console_tags_a_typed_sentence(tagger, reader):
    base = "/ui/models/tagger"
    answer = reader.post(f"{base}/versions/1/try", json={"cells": [None, "met Paris <b> ?"]}).text

    assert "B-person" in answer
    assert "&lt;b&gt;" in answer
    assert ">?</th>" in answer
    assert "\n? " in reader.get(f"{base}/try").text
    assert "<h2>Spans</h2>" in reader.get(f"{base}/versions/1/report").text
    assert "test sequence whose true answer" in reader.get(f"{base}/try").text
    for page in ("", "/versions", "/production", "/score"):
        assert reader.get(base + page).status_code == 200
