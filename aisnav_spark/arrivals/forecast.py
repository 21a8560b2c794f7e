"""A vessel's likely destinations and arrival times, as a weighted vote of its analogues.

An analogue's weight is `exp(coefficients · features)`. The coefficients and the calibration maximise the likelihood of
the next port, or of the time to it, in the fitting periods of the benchmark `arrivals`: Antwerp's first week, New
England's March and New York's first five days. All lakes use the same ones.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aisnav_spark.arrivals.analogues import AnalogueIndex, AnchorageWait
from aisnav_spark.arrivals.evidence import Evidence, Features
from aisnav_spark.arrivals.voyage import Voyage
from aisnav_spark.core import timestamps
from aisnav_spark.ports.port import Port

# Each pair has the coefficient for a vessel with no earlier legs, and that for a regular; see `Voyage.regularity`.
_DESTINATION_COEFFICIENTS = Features(
    offset=(-0.16, -0.32),
    relative_offset=(0.0, -0.7),
    course_error=(-0.69, 0.0),
    speed_ratio=(-0.31, -0.71),
    time_of_day_error=(-0.06, -0.21),
    is_same_type=(0.96, 0.96),
    length_ratio=(-1.82, -1.82),
    is_same_vessel=(0.9, 0.33),
    is_same_origin=(0.72, 1.75),
    is_same_origin_harbour=(0.34, 0.94),
    sample_weight=(1.0, 1.0),  # not fitted: it undoes the sampling
    vessel_legs=(-0.86, 0.57),
    pair_legs=(-0.14, -0.62),
    is_same_text=(0.49, 0.49),
    is_same_location=(1.68, 1.68),
    departure_habit=(0.0, 0.53),
    arrival_habit=(2.04, -0.14),
    is_named=(1.51, 1.51),
    detour=(-0.97, -0.97),
    is_gate_to_elsewhere=(1.29, 1.29),
    is_anchorage=(-2.39, -2.39),
    remaining_distance=(-0.24, -0.18),
    is_passed=(-0.95, -0.95),
)
_ZERO_COEFFICIENTS = Features(*[(0.0, 0.0)] * len(Features._fields))
_TIME_COEFFICIENTS = _ZERO_COEFFICIENTS._replace(
    relative_offset=(-0.17, -0.94),
    course_error=(-0.1, -0.3),
    speed_ratio=(-1.01, -0.88),
    time_of_day_error=(-0.08, -0.17),
    is_same_type=(0.67, 0.67),
    length_ratio=(-0.54, -0.54),
    is_same_vessel=(0.38, 0.5),
    is_same_origin=(0.51, 1.23),
    vessel_legs=(-0.36, 0.15),
    is_same_location=(0.27, 0.27),
    is_passed=(1.17, 1.17),
)
_COEFFICIENTS = np.array([_DESTINATION_COEFFICIENTS, _TIME_COEFFICIENTS])

# The calibration; see `_compute_probabilities`.
_VOTE_EXPONENT = 0.87  # below 1, since analogues are not independent
_LOG_UNKNOWN_FACTORS = (-0.95, -1.9)  # a pair, as above
_UNKNOWN_EXPONENT = 0.31

_MIN_PROBABILITY = 0.05
_PROBABILITY_SCALE = 1e4  # probabilities are rounded down to 4 decimals, so that their sum is at most 1
_MIN_MAIN_BERTH_SHARE = 0.5  # of its harbour's probability, for the harbour's berths to be listed singly

_QUANTILES = (0.1, 0.5, 0.9)
_SINGLE_LEG_LOG_MARGIN = 0.4  # the interval from one analogue runs from 2/3 to 3/2 of its time
_TIME_OFFSET_S = 60  # added before taking logarithms, so that an imminent arrival has an interval too


class Forecast(NamedTuple):
    destination: str
    destination_id: str  # a port's; for a harbour, that of its likeliest berth
    destination_kind: str  # "harbour", or one of `PORT_KINDS`
    harbour_id: str | None
    probability: float
    harbour_probability: float  # of any berth in the harbour; for a gate or an anchorage it equals `probability`
    eta: datetime
    eta_low: datetime
    eta_high: datetime


class _Outcome(NamedTuple):
    port_index: int
    is_whole_harbour: bool
    is_analogue: np.ndarray  # a mask of the analogues that went there
    probability: float
    harbour_probability: float


def _compute_probabilities(votes: np.ndarray, unknown_factor: float) -> np.ndarray:
    """Convert each harbour's total weight to a probability.

    The rest is the probability of an end that no analogue had. It is greatest where analogues are few or poor.
    """
    tempered_votes = votes**_VOTE_EXPONENT
    total = tempered_votes.sum()
    return tempered_votes / (total + unknown_factor * total**_UNKNOWN_EXPONENT)


def estimate_remaining_s(times_s: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted `_QUANTILES` of `times_s`, with the outer two widened for the effective sample size."""
    order = np.argsort(times_s)
    shares = weights[order] / weights.sum()
    low, median, high = np.interp(_QUANTILES, np.cumsum(shares) - shares / 2, np.log(times_s[order] + _TIME_OFFSET_S))
    margin = _SINGLE_LEG_LOG_MARGIN * np.sqrt(shares @ shares)
    log_times = median + np.array([-np.hypot(median - low, margin), 0, np.hypot(high - median, margin)])
    return np.maximum(np.exp(log_times) - _TIME_OFFSET_S, 0)


def _round_probability(probability: float) -> float:
    return int(_PROBABILITY_SCALE * probability) / _PROBABILITY_SCALE


class Forecaster:
    def __init__(
        self, ports: Sequence[Port], legs: pa.Table, waits: Sequence[AnchorageWait], voyage_texts: Sequence[str | None]
    ) -> None:
        """See `AnalogueIndex` and `Evidence` for the parameters."""
        self._ports = ports
        self._index = AnalogueIndex(legs, waits)
        self._evidence = Evidence(ports, legs, voyage_texts)

    def predict_arrivals(self, voyage: Voyage) -> list[Forecast]:
        """Return the likely destinations, which exclude each other, the likeliest first."""
        analogues = self._index.find_analogues(voyage.xyz, voyage.direction)
        if not len(analogues.leg_indexes):
            return []
        features = np.array(self._evidence.compute_features(voyage, analogues))
        pair_shares = np.array([1 - voyage.regularity, voyage.regularity])
        weights, time_weights = np.exp(_COEFFICIENTS @ pair_shares @ features)
        unknown_factor = np.exp(pair_shares @ _LOG_UNKNOWN_FACTORS)
        destinations = self._evidence.destinations[analogues.leg_indexes]
        forecasts = []
        for outcome in self._iter_outcomes(destinations, weights, unknown_factor):
            port = self._ports[outcome.port_index]
            times_s = analogues.remaining_s[outcome.is_analogue]
            remaining_s = estimate_remaining_s(times_s, time_weights[outcome.is_analogue])
            arrival_s = np.ceil(voyage.time_us / timestamps.SECOND_US + remaining_s)
            eta_low, eta, eta_high = map(timestamps.to_datetime, arrival_s * timestamps.SECOND_US)
            forecasts.append(
                Forecast(
                    destination=(port.harbour_name or port.name) if outcome.is_whole_harbour else port.name,
                    destination_id=port.port_id,
                    destination_kind="harbour" if outcome.is_whole_harbour else port.kind,
                    harbour_id=port.harbour_id,
                    probability=_round_probability(outcome.probability),
                    harbour_probability=_round_probability(outcome.harbour_probability),
                    eta=eta,
                    eta_low=eta_low,
                    eta_high=eta_high,
                )
            )
        return sorted(forecasts, key=lambda forecast: -forecast.probability)

    def _iter_outcomes(
        self, destinations: np.ndarray, weights: np.ndarray, unknown_factor: float
    ) -> Iterator[_Outcome]:
        """Yield each likely harbour as a whole, or its likely berths if one of them has `_MIN_MAIN_BERTH_SHARE`."""
        harbours = self._evidence.harbour_of_port[destinations]
        probabilities = _compute_probabilities(np.bincount(harbours, weights), unknown_factor)
        for harbour in np.flatnonzero(probabilities >= _MIN_PROBABILITY):
            is_in_harbour = harbours == harbour
            port_votes = np.bincount(destinations[is_in_harbour], weights[is_in_harbour])
            port_shares = port_votes / port_votes.sum()
            whole_harbour = _Outcome(
                port_index=int(port_shares.argmax()),
                is_whole_harbour=True,
                is_analogue=is_in_harbour,
                probability=probabilities[harbour],
                harbour_probability=probabilities[harbour],
            )
            if port_shares.max() < _MIN_MAIN_BERTH_SHARE:
                yield whole_harbour
                continue
            port_probabilities = whole_harbour.probability * port_shares
            for port_index in np.flatnonzero(port_probabilities >= _MIN_PROBABILITY).tolist():
                yield whole_harbour._replace(
                    port_index=port_index,
                    is_whole_harbour=False,
                    is_analogue=destinations == port_index,
                    probability=port_probabilities[port_index],
                )
