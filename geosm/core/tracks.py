"""Which passes share a viewing geometry.

A track is a relative orbit (1-175) where that is known. Otherwise it is 10000 + HHMM for passes
at one time of day, or 20000 + a place in the six-day repeat cycle for dates without a time.
"""

from __future__ import annotations

import zlib

import numpy as np

UNKNOWN = 0
_BY_CLOCK = 10_000
_BY_CYCLE = 20_000
_DAY = 86_400
_CYCLE_DAYS = 6
_ANY_DAY = 9
_MOST_CLOCKS = 5
# Neighbouring tracks pass 8.2 minutes apart; one track's slices start within about a minute.
_SAME_CLOCK_SECONDS = 240
# Passes with a date but no time are grouped, by direction, a second or two after midnight.
_MIDNIGHT_SECONDS = 10


def seconds_of_day(times: np.ndarray) -> np.ndarray:
    return times.astype("M8[s]").astype(np.int64) % _DAY


def is_orbit(track: int) -> bool:
    return UNKNOWN < track < _BY_CLOCK


def track_numbers(labels: np.ndarray) -> np.ndarray:
    """Numbers for a user's labels; a word gets the same one in every cube."""
    if labels.dtype.kind in "iuf":
        return np.nan_to_num(labels)
    words = labels.astype(str).tolist()
    hashed = (200 + zlib.crc32(word.lower().encode()) % (_BY_CLOCK - 200) for word in words)
    return np.array([int(w) if w.isdigit() else h for w, h in zip(words, hashed, strict=True)])


def assign_tracks(times: np.ndarray, stated: np.ndarray | None = None) -> np.ndarray:
    """Each pass's track: as stated, else by its time of day, else by the repeat cycle."""
    tracks = np.zeros(len(times), np.int32) if stated is None else stated.astype(np.int32)
    clock = seconds_of_day(times)
    timed = np.flatnonzero(clock >= _MIDNIGHT_SECONDS)
    groups = _clock_groups(clock[timed])
    if len(groups) > max(_MOST_CLOCKS, len(timed) // 3) and not tracks.any():
        return tracks  # times of day that never repeat are not overpass times
    for group in groups:
        members = timed[group]
        known = tracks[members][tracks[members] != UNKNOWN]
        hour, minute = divmod(int(clock[members[0]]) // 60, 60)
        label = np.bincount(known).argmax() if known.size else _BY_CLOCK + 100 * hour + minute
        tracks[members[tracks[members] == UNKNOWN]] = label
    untimed = np.flatnonzero(tracks == UNKNOWN)
    if _repeats_like_sentinel1(times[untimed]):
        tracks[untimed] = _cycle_tracks(times[untimed])
    elif len(set(clock[untimed])) > 1:
        tracks[untimed] = _BY_CYCLE + 10 * clock[untimed] + _ANY_DAY
    return tracks


def _clock_groups(clock: np.ndarray) -> list[np.ndarray]:
    if not clock.size:
        return []
    order = np.argsort(clock, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(clock[order]) > _SAME_CLOCK_SECONDS) + 1)
    if len(groups) > 1 and clock.min() + _DAY - clock.max() <= _SAME_CLOCK_SECONDS:
        groups[0] = np.concatenate([groups.pop(), groups[0]])
    return groups


def _cycle_tracks(times: np.ndarray) -> np.ndarray:
    days = times.astype("M8[D]").astype(np.int64)
    return _BY_CYCLE + 10 * seconds_of_day(times) + days % _CYCLE_DAYS


def _repeats_like_sentinel1(times: np.ndarray) -> bool:
    """True for tracks that each return every 6 or 12 days; false for composites."""
    days = times.astype("M8[D]").astype(np.int64)
    tracks = _cycle_tracks(times)
    if len(times) < 2:
        return False
    revisits = np.concatenate([np.diff(days[tracks == track]) for track in set(tracks)])
    gaps = np.diff(days)
    evenly_spaced = np.mean(gaps == np.median(gaps)) > 0.8 and 0 < np.median(gaps) < 3
    return revisits.size >= 6 and np.median(revisits) <= 12 and not evenly_spaced


def match_tracks(times: np.ndarray, tracks: np.ndarray, stored: dict[int, int]) -> np.ndarray:
    """Each pass's track among `stored` (track: second of the day), or -1 where it has none."""
    matched = np.full(len(times), -1, np.int32)
    cycles = _cycle_tracks(times)
    for index, (track, clock) in enumerate(zip(tracks, seconds_of_day(times), strict=True)):
        for known, known_clock in stored.items():
            apart = abs(clock - known_clock)
            if known in (track, UNKNOWN):
                same = known == track or len(stored) == 1
            elif is_orbit(known) and is_orbit(track):
                same = known == track
            elif known >= _BY_CYCLE:
                same = known in (cycles[index], _BY_CYCLE + 10 * clock + _ANY_DAY)
            else:
                same = min(apart, _DAY - apart) <= _SAME_CLOCK_SECONDS
            if same:
                matched[index] = known
    return matched


def track_name(track: int) -> str:
    if track >= _BY_CYCLE:
        group, day = divmod(track - _BY_CYCLE, 10)
        words = [f"group {group}"] * bool(group) + [f"cycle day {day}"] * (day != _ANY_DAY)
        return ", ".join(words) or "unknown"
    if track >= _BY_CLOCK:
        return "{:02d}:{:02d} UTC".format(*divmod(track - _BY_CLOCK, 100))
    return str(track) if track else "unknown"
