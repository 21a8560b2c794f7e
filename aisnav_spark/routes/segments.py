"""Projection of a point onto a segment of a route's centreline, for leg matching and for the off-route rule."""

from numba import njit

Vector = tuple[float, float, float]


@njit(cache=True, inline="always")
def compute_dot_product(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(cache=True, inline="always")
def project_onto_segment(offset: Vector, step: Vector, inverse_squared_length: float) -> float:
    """Return the fraction t in [0, 1] of the segment at which it is nearest to a point.

    The squared distance is |offset - t × step|². Each caller evaluates that in its own form: beside a vertex two
    segments tie, rounding picks one, and stored routes and anomalies depend on which.

    Args:
        offset: From the segment's start to the point.
        step: From the segment's start to its end.
        inverse_squared_length: Of `step`. It is an argument so that a loop over many points divides only once.
    """
    return min(max(compute_dot_product(offset, step) * inverse_squared_length, 0.0), 1.0)
