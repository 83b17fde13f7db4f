"""The two precisions that one source serves."""

ctypedef fused real:
    float
    double
