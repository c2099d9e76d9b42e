import numpy as np
import pytest

from parcelca.factors.sampling import spatial_folds


@pytest.mark.parametrize(("folds", "blocks_each"), [(2, {18}), (3, {12}), (5, {7, 8})])
def test_folds_are_whole_blocks_of_equal_size(folds, blocks_each):
    xy = np.indices((60, 60)).reshape(2, -1).T.astype(float)
    blocks = spatial_folds(xy, folds).reshape(6, 10, 6, 10)
    fold = blocks[:, 0, :, 0]
    assert (blocks == fold[:, None, :, None]).all()
    assert (np.diff(fold, axis=0) != 0).all() and (np.diff(fold, axis=1) != 0).all()
    assert set(np.bincount(fold.ravel())) == blocks_each
