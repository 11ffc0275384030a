"""Seeded, vectorised sampling. The arguments follow `bnkit.inference`. `frames` gives the rows as a DataFrame.

| Method | Rows |
|---|---|
| `exact` | `count` independent draws from the posterior, however rare the evidence |
| `forward` | those of `count` draws from the prior that agree with the evidence |
| `rejection` | draws from the prior until `count` agree |
| `weighting` | `count` draws with the evidence held fixed, each with a weight |
"""

from .blocks import Block, Sampler, checked_count, weight_column
