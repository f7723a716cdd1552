import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsRegressor
from station_tables import FEATURES, network

import geosm
from geosm.models import storage
from geosm.models.conversion import predictor_of
from geosm.models.learners import LEARNERS
from geosm.models.predictors import Foreign

TABLE = network(5, 20)


@pytest.fixture(scope="module")
def model():
    return geosm.train(TABLE, folds=3)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    return model.save(tmp_path_factory.mktemp("model") / "model.geosm")


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_predicts_the_same_from_its_file(name, model, tmp_path):
    x = TABLE[FEATURES].to_numpy("f4")
    quick = {"max_epochs": 3} if name in ("dnn", "cnn", "gru") else {}
    estimator = geosm.make_estimator(name, **quick).fit(x, TABLE["moisture"])
    storage.save(tmp_path / "one", model.facts, predictor_of(estimator, 3))
    new = network(seed=1)
    expected = estimator.predict(new[FEATURES].to_numpy("f4")).clip(0, 1)
    np.testing.assert_allclose(geosm.load_model(tmp_path / "one").predict(new), expected, atol=2e-6)


def test_a_reloaded_model_is_the_same(model, saved):
    again = geosm.load_model(saved.parent)
    assert again.facts == model.facts
    pd.testing.assert_frame_equal(again.predict_interval(TABLE), model.predict_interval(TABLE))
    assert repr(again) == repr(model)


def test_a_file_of_format_1_still_predicts_the_same():
    """It holds every kind of predictor, fitted to simulated stations. Never write it again."""
    model = geosm.load_model(Path(__file__).with_name("format-1.geosm"))
    rows = pd.DataFrame({"vv": [-15, -9], "ndvi": [0.2, 0.5], "sand": [0.3, 0.6]})
    expected = [[0.22517, 0.176563, 0.273778], [0.289436, 0.240829, 0.338044]]
    np.testing.assert_allclose(model.predict_interval(rows), expected, atol=2e-6)


def rewritten(saved, path, change):
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as copy:
        members = {name: source.read(name) for name in source.namelist()}
        document = json.loads(members["model.json"])
        change(document, members)
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            copy.writestr(name, content)
    return path


def filled(field, number):
    def change(document, members):
        name = f"arrays/{document['predictor']['parts'][0][field]['array']}"
        members[name] = np.full(len(members[name]) // 4, number, "<i4").tobytes()

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d, m: d.update(format=2), "newer geosm"),
        (lambda d, m: d["facts"]["features"].pop(), "do not match"),
        (lambda d, m: d["predictor"].update(form="os.system"), "damaged"),
        (lambda d, m: d["predictor"]["parts"].pop(), "damaged"),
        (lambda d, m: d["predictor"]["parts"][0]["leaves"].update(type="|O"), "no known kind"),
        (lambda d, m: d["predictor"]["parts"][0]["leaves"].update(shape=[10**12]), "wrong size"),
        (lambda d, m: m.pop("arrays/0"), "damaged"),
        (filled("children", 0), "no trees"),
        (filled("feature", 3), "feature is unknown"),
    ],
)
def test_damaged_and_newer_files(saved, tmp_path, change, message):
    with pytest.raises(geosm.InputError, match=message):
        geosm.load_model(rewritten(saved, tmp_path / "changed", change))


@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_a_broken_byte_is_refused_or_harmless(model, saved, place, cut):
    content = bytearray(saved.read_bytes())
    content[at := int(place * len(content))] ^= 0x55
    (path := saved.with_name("broken")).write_bytes(content[:at] if cut else content)
    try:
        found = geosm.load_model(path)
    except geosm.InputError as error:
        assert "damaged" in str(error)
    else:
        np.testing.assert_array_equal(found.predict(TABLE), model.predict(TABLE))


def test_pickles_and_missing_files(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps({}))
    with pytest.raises(geosm.InputError, match="never opens pickles"):
        geosm.load_model(tmp_path / "model.pkl")
    with pytest.raises(geosm.InputError, match="no model at"):
        geosm.load_model(tmp_path)


def test_a_foreign_estimator_predicts_but_replaces_no_file(saved):
    model, before = geosm.train(TABLE, model=KNeighborsRegressor(1)), saved.read_bytes()
    assert isinstance(model.predictor, Foreign)
    np.testing.assert_allclose(model.predict(TABLE), TABLE["moisture"])
    with pytest.raises(geosm.OutputError, match="KNeighborsRegressor"):
        model.save(saved)
    assert saved.read_bytes() == before
