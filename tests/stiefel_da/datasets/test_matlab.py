import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import savemat

from stiefel_da.datasets import MissingDataError, load_office_caltech, load_reuters


def test_reuters_has_one_sparse_row_per_document(tmp_path):
    labels = {"s": np.repeat([1.0, -1.0], 4), "t": np.repeat([1.0, -1.0], 3)}
    variables = {}
    for side, column in labels.items():
        variables[f"X{side}"] = sparse.csc_matrix(np.outer([1, 0, 2], column))
        variables[f"Y{side}"] = sparse.csc_matrix(column[:, None])
    (tmp_path / "reuters").mkdir()
    savemat(tmp_path / "reuters" / "org_vs_place_1.mat", variables)
    task = load_reuters("org_vs_place", tmp_path)
    assert [len(domain.labels) for domain in task] == [8, 6]
    for rows, column in task:
        assert rows.format == "csr"
        assert_array_equal(rows.toarray(), np.outer(column, [1, 0, 2]))


def test_office_caltech_scales_rows_and_then_columns(tmp_path):
    counts = np.random.default_rng(0).integers(1, 250, (6, 4), dtype=np.uint8)
    savemat(tmp_path / "Caltech10_SURF_L10.mat", {"fts": counts, "labels": np.c_[1:7]})
    shares = counts / counts.sum(axis=1, keepdims=True)
    rows, labels = load_office_caltech("caltech", tmp_path)
    assert_allclose(rows, ((shares - shares.mean(axis=0)) / shares.std(axis=0))[labels - 1])
    rows, labels = load_office_caltech("caltech", tmp_path, standardize=False)
    assert_array_equal(rows, counts[labels - 1])


@pytest.mark.parametrize(
    ("load", "name", "credit"),
    [(load_reuters, "org_vs_place", "Dai"), (load_office_caltech, "dslr", "Gong")],
)
def test_missing_files_say_where_to_get_them(tmp_path, load, name, credit):
    with pytest.raises(MissingDataError, match=f"no {name}.*{credit}.*https://"):
        load(name, tmp_path)


def test_damaged_files_are_refused(tmp_path):
    path = tmp_path / "dslr_SURF_L10.mat"
    savemat(path, {"fts": np.ones((20, 20))})
    with pytest.raises(ValueError, match="no variable labels"):
        load_office_caltech("dslr", tmp_path)
    for content in (path.read_bytes()[:500], b"", b"<html>Not found</html>"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a whole MATLAB file"):
            load_office_caltech("dslr", tmp_path)
