"""Schedules: timings, calendars, and the runs that they put into queues."""
