"""A timing's own times after a suggested move."""

from relevo.schedules.timing import Timing
from relevo.schedules.timing.texts import read_clocks
from relevo.schedules.timing.zones import DAY


def shifted_times(timing: Timing | None, shift_seconds: int) -> list[str]:
    """Empty for a timing with no plain list of times. They stay as they are if the move would change a run's day."""
    if not (times := getattr(timing, "times", None)):
        return []
    seconds = read_clocks(times, "timing.times")
    shift = shift_seconds if all(0 <= each + shift_seconds < DAY for each in seconds) else 0
    return [f"{(each + shift) // 3600:02}:{(each + shift) // 60 % 60:02}" for each in seconds]
