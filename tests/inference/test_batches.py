"""predict_proba and predict on DataFrames, in one process and on Dask."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bnkit.errors import BnkitWarning
from bnkit.inference.prediction import predict, predict_proba
from bnkit.model import Model, Node
from bnkit.sampling.frames import sample_frame

MODEL = Model(
    [
        Node("rain", ("no", "yes"), (), np.array([0.8, 0.2])),
        Node("wet", ("no", "yes"), ("rain",), np.array([[0.9, 0.1], [0.25, 0.75]])),
        Node("slip", (0, 1), ("wet",), np.array([[1.0, 0.0], [0.5, 0.5]])),
    ]
)
RAIN_IF_WET = 0.2 * 0.75 / (0.2 * 0.75 + 0.8 * 0.1)
RAIN_IF_DRY = 0.2 * 0.25 / (0.2 * 0.25 + 0.8 * 0.9)


def test_rows_keep_their_index_and_leave_different_cells_empty():
    cells = {"wet": ["yes", None, None, "no", "yes"], "slip": [None, 1, None, 0, None], "rain": "no"}
    frame = pd.DataFrame(cells, index=[9, 3, 3, 7, 0])
    found = predict_proba(MODEL, frame, "rain")
    assert list(found.columns) == ["no", "yes"]
    assert found.index.equals(frame.index)
    assert_allclose(found["yes"], [RAIN_IF_WET, RAIN_IF_WET, 0.2, RAIN_IF_DRY, RAIN_IF_WET])
    assert list(predict(MODEL, frame, "rain")) == ["yes", "yes", "no", "no", "yes"]
    assert predict_proba(MODEL, frame[:0], "rain").shape == (0, 2)


def test_bad_rows_are_reported_by_row_and_column_and_spare_the_others():
    frame = pd.DataFrame({"wet": ["no", "yes", "damp"], "slip": [1, 1, 0]}, index=["a", "b", "c"])
    with pytest.warns(BnkitWarning, match=r"(?s)row a, column 'slip'.*impossible.*row c, column 'wet'.*damp"):
        found = predict_proba(MODEL, frame, "rain")
    assert_allclose(found["yes"], [np.nan, RAIN_IF_WET, np.nan])
    assert [problem[:2] for problem in found.attrs["problems"]] == [(0, "slip"), (2, "wet")]
    with pytest.warns(BnkitWarning):
        assert list(predict(MODEL, frame, "rain").isna()) == [True, False, True]


def test_a_cluster_gives_what_one_process_gives():
    distributed = pytest.importorskip("distributed")
    dataframe = pytest.importorskip("dask.dataframe")
    rows = sample_frame(MODEL, 1000, seed=0)
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_port=0, dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster):
        parts = dataframe.from_pandas(rows, npartitions=3)
        pd.testing.assert_frame_equal(predict_proba(MODEL, parts, "rain").compute(), predict_proba(MODEL, rows, "rain"))
        assert list(predict(MODEL, parts, "rain").compute()) == list(predict(MODEL, rows, "rain"))
        for method in ("exact", "weighting"):
            spread = sample_frame(MODEL, 1000, {"slip": 0}, method=method, seed=1, partitions=4)
            assert spread.npartitions == 4
            pd.testing.assert_frame_equal(
                spread.compute(), sample_frame(MODEL, 1000, {"slip": 0}, method=method, seed=1)
            )
