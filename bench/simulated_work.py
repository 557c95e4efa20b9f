"""Made-up queues, played out item by item. It shares no code with the forecast, which it is there to judge."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from heapq import heappop, heappush
from itertools import count
from random import Random


@dataclass
class Job:
    id: int
    priority: int
    due: float
    available: float
    retry_number: int = 0
    robot: int = 0
    started: float = 0
    finished: float = 0
    failed: bool = False


@dataclass
class Story:
    """A queue at time 0, and when its backlog really ended."""

    times: str
    robots: int
    max_retries: int
    backoff: float
    done: list[Job] = field(default_factory=list)
    running: list[Job] = field(default_factory=list)
    waiting: list[Job] = field(default_factory=list)
    end: float = 0


def handling_times(random: Random) -> tuple[str, Callable[[], float]]:
    """Each has a mean near 1."""
    sigma, alpha = random.uniform(0.4, 1.3), random.uniform(2.1, 3.0)
    return random.choice(
        [
            ("lognormal", lambda: random.lognormvariate(-(sigma**2) / 2, sigma)),
            ("Pareto", lambda: random.paretovariate(alpha) * (alpha - 1) / alpha),
            ("Weibull", lambda: random.weibullvariate(0.79, 0.7)),
            ("1 in 10 slow", lambda: random.uniform(0.5, 1.5) * (5.5 if random.random() < 0.1 else 0.5)),
        ]
    )


def play(random: Random) -> Story:
    times, draw = handling_times(random)
    mean, robots = random.uniform(20, 300), random.choice([1, 2, 3, 5, 10, 25])
    story = Story(times, robots, random.choice([0, 1, 3]), random.choice([0, 2, 10]) * mean)
    history, backlog = random.choice([200, 500, 1500]), round(math.exp(random.uniform(math.log(60), math.log(5000))))
    first_fails, retry_fails, rest = random.uniform(0, 0.25), random.uniform(0.1, 0.6), random.uniform(0, 0.1) * mean
    past, ahead = history * mean / robots, backlog * mean / robots
    deferred, with_deadlines = random.choice([0, 0, 0.2, 0.5]), random.random() < 0.5
    waves = [random.uniform(0, 1.3 * ahead) for _ in range(random.choice([1, 3, 200]))]

    ids, coming, ready = count(1), [], []
    for number in range(history + backlog):
        available = -past if number < history else random.choice(waves) if random.random() < deferred else 0
        due = available + random.uniform(0.5, 2) * ahead if with_deadlines else math.inf
        job = Job(next(ids), random.choices(range(5), [1, 3, 10, 3, 1])[0], due, available)
        heappush(coming, (available, job.id, job))
    free = [(-past, robot) for robot in range(robots)]
    unborn = set()  # Retries of failures that had not happened by time 0.
    while coming or ready:
        now, robot = heappop(free)
        if not ready:
            now = max(now, coming[0][0])
        while coming and coming[0][0] <= now:
            job = heappop(coming)[2]
            heappush(ready, (job.priority, job.due, job.id, job))
        job = heappop(ready)[3]
        job.robot, job.started = robot, max(now, job.available)
        job.failed = random.random() < (retry_fails if job.retry_number else first_fails)
        job.finished = job.started + mean * draw() * (0.6 if job.failed else 1)
        heappush(free, (job.finished + rest, robot))
        story.end = max(story.end, job.finished)
        if job.id not in unborn:
            (story.done if job.finished <= 0 else story.running if job.started < 0 else story.waiting).append(job)
        if job.failed and job.retry_number < story.max_retries:
            retry = replace(
                job, id=next(ids), retry_number=job.retry_number + 1, available=job.finished + story.backoff
            )
            heappush(coming, (retry.available, retry.id, retry))
            if job.finished > 0:
                unborn.add(retry.id)
    return story
