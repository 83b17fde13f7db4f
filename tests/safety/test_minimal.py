"""The core needs only NumPy and SciPy, and the import needs only NumPy."""

import subprocess
import sys
from pathlib import Path

EXTRAS = "sklearn narwhals formulaic pandas polars numba dask matplotlib tqdm threadpoolctl"


def test_every_core_call_works_without_the_extras():
    script = f"""
import sys
sys.modules.update(dict.fromkeys({EXTRAS.split()}))
import fastopt
assert "scipy" not in sys.modules
from calls import CALLS
for call, *arrays in CALLS.values():
    call(*arrays)
"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], check=True)
