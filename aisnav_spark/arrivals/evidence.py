"""The evidence that a vessel will go where each of its analogues went."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.arrivals.analogues import Analogues
from aisnav_spark.arrivals.broadcasts import Broadcast, BroadcastIndex
from aisnav_spark.arrivals.voyage import Voyage
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import DAY_S, SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.ports.port import NO_PORT, Port, PortIndex

# Differences below these scales hardly count.
_OFFSET_SCALE_M = 50
_OFFSET_SCALE_SHARE = 0.1  # of the remaining distance
_COURSE_SCALE_DEG = 15
_SPEED_SCALE_M_S = 1
_TIME_OF_DAY_SCALE_S = 600
_DISTANCE_SCALE_M = 1000

_UNKNOWN_LOG_LENGTH_RATIO = 0.3  # typical of two vessels on one lane
_HABIT_SMOOTHING = 0.1  # added to each destination's weighted count of departures
_MAX_HARBOUR_DISTANCE_M = 100_000  # from a broadcast location to a berth of its name; beyond, they are namesakes


class Features[Value](NamedTuple):
    """The terms of an analogue's log weight: their values for each analogue, or their coefficients."""

    # How the leg passed. Each is 0 for a perfect match, and grows logarithmically.
    offset: Value
    relative_offset: Value  # over the remaining distance
    course_error: Value
    speed_ratio: Value
    time_of_day_error: Value  # timetables repeat
    # Which vessel sailed it, and from where.
    is_same_type: Value
    length_ratio: Value
    is_same_vessel: Value
    is_same_origin: Value
    is_same_origin_harbour: Value
    sample_weight: Value  # its log; see `sample_legs`
    vessel_legs: Value  # the log of its vessel's number of analogues, which are not independent
    pair_legs: Value  # the log of the number of sampled legs between its two ports
    # What it broadcast.
    is_same_text: Value
    is_same_location: Value
    # Where it went.
    departure_habit: Value  # how often the vessel has gone there from its present origin
    arrival_habit: Value  # the same from any origin
    is_named: Value  # the broadcast names that harbour, and the vessel did not just leave it
    detour: Value  # 0 if it lies towards a broadcast location that is no harbour of the lake, and 2 if opposite
    is_gate_to_elsewhere: Value  # it is a gate, and the broadcast names such a location
    is_anchorage: Value
    remaining_distance: Value
    is_passed: Value  # the leg ended before it came abeam of the vessel


class Evidence:
    """The ports, and the attributes of the sampled legs, as arrays."""

    def __init__(self, ports: Sequence[Port], legs: pa.Table, voyage_texts: Sequence[str | None]) -> None:
        """Take `legs` with `sample_weight`, `broadcast_text`, `type` and `length_m`, and the voyages' texts."""
        self._port_index = PortIndex(ports)
        self._port_indexes = {port.port_id: index for index, port in enumerate(ports)}
        harbour_keys = [port.harbour_id if port.kind == "berth" and port.harbour_id else port.port_id for port in ports]
        # A gate or an anchorage is a harbour of its own. The last entry is that of `NO_PORT`.
        self.harbour_of_port = np.append(np.unique(harbour_keys, return_inverse=True)[1], NO_PORT)
        self._harbour_names = np.array([port.harbour_name or "" for port in ports])
        self._locodes = np.array([port.locode or "" for port in ports])

        self.destinations = pc.index_in(legs["destination_id"], self._port_index.port_ids).to_numpy()
        self._origins = pc.index_in(legs["origin_id"], self._port_index.port_ids).to_numpy()
        self._vessel_codes, self._codes_by_vessel_id = _encode_values(legs["vessel_id"])
        self._type_codes, self._codes_by_type = _encode_values(legs["type"])
        pair_keys = self._origins * len(ports) + self.destinations
        _, pairs, pair_leg_counts = np.unique(pair_keys, return_inverse=True, return_counts=True)
        self._pair_leg_counts = pair_leg_counts[pairs]
        self._end_time_us = get_array(legs, "end_time")
        self._lengths_m = get_array(legs, "length_m")
        self._sample_weights = get_array(legs, "sample_weight")
        self._text_codes, codes_by_text = _encode_values(legs["broadcast_text"])
        self._broadcast_index = BroadcastIndex([*codes_by_text, *voyage_texts], set(self._harbour_names.tolist()))

    def compute_features(self, voyage: Voyage, analogues: Analogues) -> Features[np.ndarray]:
        legs = analogues.leg_indexes
        destinations = self.destinations[legs]
        destination_kinds = self._port_index.kinds[destinations]
        origin = self._port_indexes.get(voyage.origin_id or "", NO_PORT)
        origin_harbour = self.harbour_of_port[origin]
        vessel_codes = self._vessel_codes[legs]
        is_same_vessel = vessel_codes == self._codes_by_vessel_id.get(voyage.vessel_id, -1)
        is_same_type = self._type_codes[legs] == self._codes_by_type.get(voyage.vessel_type, -1)
        log_length_ratio = np.abs(np.log(self._lengths_m[legs] / (voyage.length_m or np.nan)))
        speed_ratio = (analogues.speed_m_s + _SPEED_SCALE_M_S) / (voyage.speed_m_s + _SPEED_SCALE_M_S)
        age_s = (voyage.time_us - self._end_time_us[legs]) / SECOND_US + analogues.remaining_s
        time_of_day_error_s = (age_s + DAY_S / 2) % DAY_S - DAY_S / 2
        offset_scale_m = _OFFSET_SCALE_M + _OFFSET_SCALE_SHARE * analogues.remaining_m

        broadcast = self._broadcast_index.parse_text(voyage.broadcast_text, voyage.xyz)
        is_same_location = broadcast.is_same_location[self._text_codes[legs]]
        is_named_berth = self._mask_named_berths(broadcast)
        is_elsewhere = broadcast.location is not None and not is_named_berth.any()
        return Features(
            offset=np.log1p((analogues.offset_m / _OFFSET_SCALE_M) ** 2),
            relative_offset=np.log1p((analogues.offset_m / offset_scale_m) ** 2),
            course_error=np.log1p((analogues.course_error_deg / _COURSE_SCALE_DEG) ** 2),
            speed_ratio=np.abs(np.log(speed_ratio)),
            time_of_day_error=np.log1p((time_of_day_error_s / _TIME_OF_DAY_SCALE_S) ** 2),
            is_same_type=is_same_type | (voyage.vessel_type is None),
            length_ratio=np.nan_to_num(log_length_ratio, nan=_UNKNOWN_LOG_LENGTH_RATIO),
            is_same_vessel=is_same_vessel,
            is_same_origin=self._origins[legs] == origin,
            is_same_origin_harbour=self.harbour_of_port[self._origins[legs]] == origin_harbour,
            sample_weight=np.log(self._sample_weights[legs]),
            vessel_legs=np.log(np.bincount(vessel_codes)[vessel_codes]),
            pair_legs=np.log(self._pair_leg_counts[legs]),
            is_same_text=broadcast.is_same_text[self._text_codes[legs]] & ~is_same_vessel,
            is_same_location=is_same_location & ~is_same_vessel,
            departure_habit=np.log1p(
                self._to_port_array(voyage.compute_departure_weights())[destinations] / _HABIT_SMOOTHING
            ),
            arrival_habit=np.log1p(self._to_port_array(voyage.count_arrivals())[destinations]),
            is_named=is_named_berth[destinations] & (self.harbour_of_port[destinations] != origin_harbour),
            detour=is_elsewhere * self._compute_detours(voyage.xyz, destinations, broadcast),
            is_gate_to_elsewhere=is_elsewhere & (destination_kinds == "gate"),
            is_anchorage=destination_kinds == "anchorage",
            remaining_distance=np.log1p(analogues.remaining_m / _DISTANCE_SCALE_M),
            is_passed=analogues.remaining_m < 1,
        )

    def _to_port_array(self, values_by_port_id: Mapping[str, float]) -> np.ndarray:
        values = np.zeros(len(self._port_indexes))
        values[[self._port_indexes[port_id] for port_id in values_by_port_id]] = list(values_by_port_id.values())
        return values

    def _mask_named_berths(self, broadcast: Broadcast) -> np.ndarray:
        """Return whether each port is a berth of the harbour that `broadcast` names."""
        if not (location := broadcast.location):
            return np.zeros(len(self._port_indexes), bool)
        has_name = (self._harbour_names == location.name) | (self._locodes == location.locode)
        is_near = sphere.compute_norm(self._port_index.centres - location.xyz) <= _MAX_HARBOUR_DISTANCE_M
        return has_name & is_near & (self._port_index.kinds[:-1] == "berth")

    def _compute_detours(self, xyz: np.ndarray, destinations: np.ndarray, broadcast: Broadcast) -> np.ndarray:
        """Return the extra distance to the broadcast location by way of each destination, over the distance to that."""
        if not broadcast.location:
            return np.zeros(len(destinations))
        centres = self._port_index.centres[destinations]
        location_xyz = broadcast.location.xyz
        distances_m = sphere.compute_norm(centres - xyz)
        extra_m = distances_m + sphere.compute_norm(location_xyz - centres) - sphere.compute_norm(location_xyz - xyz)
        return extra_m / np.maximum(distances_m, _DISTANCE_SCALE_M)


def _encode_values(column: pa.ChunkedArray) -> tuple[np.ndarray, dict[str | None, int]]:
    """Return each row's code, and the code of each distinct value, including null, in order."""
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy(), {value: code for code, value in enumerate(encoded.dictionary.to_pylist())}
