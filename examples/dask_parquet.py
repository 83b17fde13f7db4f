"""Start a local Dask cluster, write insurance policies to Parquet files, and fit them there.

Needs the dask and formula extras.
"""

import tempfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import fastopt

FILES = 8
ROWS = 250_000
REGIONS = np.array(["centre", "east", "north", "south", "west"])


def policies(seed: int) -> pd.DataFrame:
    """One file. Each holds only three of the regions, as files split by place do."""
    rng = np.random.default_rng(seed)
    region = (seed + rng.integers(3, size=ROWS)) % len(REGIONS)
    age = rng.uniform(18, 80, ROWS)
    years = rng.uniform(0.1, 1, ROWS)
    claims = rng.poisson(years * np.exp(-1 - 0.02 * age + 0.1 * region))
    return pd.DataFrame({"claims": claims, "years": years, "age": age, "region": REGIONS[region]})


def main() -> None:
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster), tempfile.TemporaryDirectory() as folder:
        dd.from_map(policies, range(FILES)).to_parquet(folder)
        data = dd.read_parquet(folder)

        formula = "claims ~ age + region + offset(log(years))"
        fit = fastopt.glm(formula, data=data, family="poisson", progress=True)
        print(fit.summary())
        print(f"\nThe fit read the files {fit.passes} times.")
        print("The true values are -1, -0.02, and 0.1 to 0.4 for the regions.")

        expected = fit.predict(data).sum()  # lazy until it is computed
        print(f"Claims predicted: {expected.compute():,.0f}; made: {data.claims.sum().compute():,}")


if __name__ == "__main__":
    main()
