import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import Failed
from app.inference.bundle import Bundle
from app.inference.packing import pack, unpack
from app.inference.values import Values
from app.inference.vectored import vectors_of, with_vectors
from app.services.pretrained import load_encoder
from tests.support.api import ok, refused
from tests.support.media import WORDS, text_model

REVIEWS = [
    {"review": f"the {first} film was {second} {number}", "liked": label}
    for label, words in (("yes", ("good", "fine")), ("no", ("bad", "poor")))
    for first, second, number in itertools.product(words, words, range(5))
]
ROWS = [{"review": "the film was good good 1"}, {"review": "the film was poor poor 1"}, {"review": None}]
RECIPE = {"algorithm": "logistic_regression", "preprocessing": {"text": "embedding"}, "cv": {"method": "none"}}


def embedded(encoder, *texts):
    return vectors_of(encoder.embedded(np.array(texts, object)))


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.fixture(scope="module")
def dataset(service):
    dataset = service.upload(REVIEWS, types='{"review": "text"}')
    service.train(dataset, "liked", **RECIPE)
    return dataset


def test_the_default_model_gives_its_published_vector(hub_model):
    vectors = embedded(hub_model, "This is an example sentence", "word " * 100_000)

    assert vectors.shape == (2, 384)
    assert vectors[0, :3] == pytest.approx([0.0676569, 0.0634959, 0.0487131], abs=1e-5)


def test_a_vector_is_the_mean_of_the_first_tokens_or_the_very_first(tmp_path):
    table = text_model(tmp_path)
    good, film = (table[WORDS.index(word)] for word in ("good", "film"))
    by_mean = embedded(load_encoder(str(tmp_path)), "good film", "", "good " * 256 + "film")
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')

    assert np.allclose(by_mean, [unit(good + film), unit(good)], atol=1e-5)
    assert np.allclose(embedded(load_encoder(str(tmp_path)), "good film"), [unit(good)])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=3), max_size=6), st.sampled_from(["uint8", "float32"]))
def test_vectors_stay_with_their_cells_when_stored_or_shared(texts, dtype):
    vectors = np.arange(3 * sum(map(bool, texts))).reshape(-1, 3).astype(dtype)
    values = Values(np.zeros((len(texts), 2)), {0: with_vectors(texts, vectors), 1: with_vectors(texts, vectors + 1)})

    for copy in (unpack(pack(values), Values), pickle.loads(pickle.dumps(values))):
        assert copy.texts[0].tolist() == texts
        assert [vectors_of(copy.texts[at]).tolist() for at in (0, 1)] == [vectors.tolist(), (vectors + 1).tolist()]


def test_a_text_gets_one_answer_alone_in_a_batch_and_in_a_job(service, dataset):
    together = service.predict(ROWS)

    assert together["predictions"][:2] == ["yes", "no"]
    assert [service.predict([row])["probabilities"][0] for row in ROWS] == together["probabilities"]
    output = service.get(service.run("/predict/batch", model="m", dataset=dataset)["output"]).text
    assert [line.split(",")[0].strip('"') for line in output.splitlines()[1:]] == [row["liked"] for row in REVIEWS]
    assert ok(service.post("/evaluate", json={"model": "m", "dataset": dataset}))["metrics"]["accuracy"] == 1


def test_words_are_explained_by_embedding_the_text_without_them(service, dataset):
    [why] = ok(service.post("/explain", json={"model": "m", "rows": ROWS[:1]}))["explanations"]

    assert max(why["words"]["review"].items(), key=lambda pair: pair[1])[0] == "good"


def test_a_version_keeps_its_weights_when_the_operators_model_changes(service, dataset, model_folder):
    before, weights = service.predict(ROWS)["probabilities"], (model_folder / "model.onnx").read_bytes()
    text_model(model_folder, seed=1)
    service.train(dataset, "liked", **RECIPE)
    text_model(model_folder)

    old, new = (Bundle.from_bytes(service.get(f"/models/m/versions/{number}/export").content) for number in (1, 2))

    assert old.signature.encoder.weights == weights != new.signature.encoder.weights
    assert old.predictor.predict(old.signature.read_rows(ROWS)).tolist() == before


def test_a_search_compares_it_with_tfidf_and_keeps_the_weights_only_if_it_wins(service, dataset):
    search = {"space": {"preprocessing.text": ["tfidf", "embedding"]}}

    version = service.train(dataset, "liked", "tuned", algorithm="ridge", search=search, cv={"folds": 2})

    encoder = Bundle.from_bytes(service.get("/models/tuned/versions/1/export").content).signature.encoder
    assert (encoder is not None) == (version["preprocessing"].get("text") == "embedding")
    assert service.predict(ROWS[:2], "tuned")["predictions"] == ["yes", "no"]


def test_a_request_names_no_model_and_needs_a_text(service, dataset):
    asked = {"model": "x", "dataset": dataset, "target": "liked"}
    named = {"text": {"method": "embedding", "model": "/etc"}}

    refused(service.post("/train", json=asked | {"preprocessing": named}), 422, "invalid_request")
    plain = service.upload(REVIEWS, types='{"review": "category"}')
    refused(service.post("/train", json=asked | RECIPE | {"dataset": plain}), 422, "wrong_column_type")


def test_a_model_that_is_absent_or_broken_names_the_setting(service, dataset, model_folder):
    (model_folder / "model.onnx").write_bytes(b"not a model")
    job = service.run("/train", model="x", dataset=dataset, target="liked", **RECIPE)
    text_model(model_folder)

    assert job["error"]["code"] == "bad_embedding_model"
    with pytest.raises(Failed, match="FITSERVE_EMBEDDING_MODEL"):
        load_encoder(str(model_folder / "absent"))
