"""Quantiles of durations, some of which the end of the data may have cut short."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_SURVIVAL_TOLERANCE = 1e-9  # for the rounding error of a long product


class Quantile(NamedTuple):
    """`measure` and `lower_bound_measure` name columns of samples. An event has a value in at most one of them."""

    measure: str
    level: float
    lower_bound_measure: str | None = None  # for the events whose end is not observed


def compute_quantile(samples: pd.DataFrame, group_keys: list[str], quantile: Quantile) -> pd.Series:
    """Return the quantile of each group, or NaN where its samples do not determine it.

    Long events are the likeliest to be cut short, so leaving those out would bias the quantile low. A group that has
    lower bounds therefore gets the Kaplan-Meier estimate, and any other the usual, linearly interpolated quantile.
    """
    groups = samples.groupby(group_keys)
    quantiles = groups[quantile.measure].quantile(quantile.level)
    if quantile.lower_bound_measure is None:
        return quantiles
    durations = samples[group_keys].assign(  # a lower bound sorts after an equal duration
        duration=samples[quantile.measure].fillna(np.nextafter(samples[quantile.lower_bound_measure], np.inf)),
        is_censored=samples[quantile.measure].isna(),
    )
    estimates = _estimate_kaplan_meier_quantile(durations.dropna(), group_keys, quantile.level)
    has_lower_bounds = groups[quantile.lower_bound_measure].count() > 0
    return quantiles.mask(has_lower_bounds, estimates.reindex(quantiles.index))


def _estimate_kaplan_meier_quantile(durations: pd.DataFrame, group_keys: list[str], level: float) -> pd.Series:
    """Return the least `duration` at which survival is at most `1 - level`, for the groups that have one."""
    rows = durations.sort_values("duration", ignore_index=True)
    at_risk_counts = rows.groupby(group_keys).cumcount(ascending=False) + 1
    rows["survival_factor"] = 1 - ~rows["is_censored"] / at_risk_counts
    survival = rows.groupby(group_keys)["survival_factor"].cumprod()
    return rows[survival <= 1 - level + _SURVIVAL_TOLERANCE].groupby(group_keys)["duration"].min()
