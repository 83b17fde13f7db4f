"""From arrays, frames, formulas and Dask collections to the numbers that a fit reads.

Each step imports only those above it.

1. Read.    `columns`: one column of any library. `frames`: a table of them. `rows`: X with y,
            weights, offset and groups, checked to describe the same rows.
2. Encode.  `labels`: the response. `encoders`: arrays and frames, into the `blocks` that the
            compiled core takes. `terms` and `formulas`: formulas. `coding`: what a result keeps
            of all this, to read new rows.
3. Prepare. `prepare` runs both steps: for `local` on all the rows at once, and for `remote` on the
            `survey` of a Dask collection and then on each of its chunks.
"""
