import os
import subprocess
import sys

import pytest

PROGRAM = """
import hashlib, numpy as np
from veduta.kernels.features.filterbank import filterbank
pixels = np.random.default_rng(0).random((3000, 3000), np.float32) * 20 + 200
print(hashlib.sha256(filterbank(pixels)).hexdigest())
"""


@pytest.mark.slow
def test_fresh_and_cached_code_give_the_same_cells(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (
        subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment) for _ in range(2)
    )
    assert any(tmp_path.rglob("*.nbc"))
    assert fresh == cached
