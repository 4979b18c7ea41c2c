"""Kill a server at random moments under submissions, then audit every acknowledged job.

Usage: python benchmarks/service_kills.py [ROUNDS]
"""

import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, pairwise

from service_support import launch_server, make_random_tsp, read_address

import hopsolve as hs
from hopsolve_client import Client, ServerError

SUBMITTERS = 3
EARLY_KILL_FRACTION = 0.2  # the fraction of rounds with an extra kill, while the server starts up


def make_case(number: int) -> tuple[hs.TSP, float | None]:
    """Mostly quick jobs, and some that a kill is likely to interrupt."""
    return (
        (make_random_tsp(600, number), 1.0)
        if number % 40 == 0
        else (make_random_tsp(12, number), None)
    )


class AuditLog:
    """The submissions and results that the server has acknowledged."""

    def __init__(self) -> None:
        self.numbers = count()
        self.unanswered: list[int] = []
        self.acknowledged: dict[int, str] = {}
        self.finished: dict[str, hs.Result | None] = {}
        self.retried = 0

    def submit(self, client: Client, number: int) -> None:
        problem, time_limit = make_case(number)
        try:
            job = client.submit_job(
                problem, request_id=str(number), time_limit=time_limit, threads=1
            )
        except ServerError:
            self.unanswered.append(number)
            raise
        self.acknowledged[number] = job.id

    def submit_again(self, client: Client) -> None:
        while self.unanswered:
            self.retried += 1
            self.submit(client, self.unanswered.pop())

    def submit_until_killed(self, client: Client) -> None:
        with suppress(ServerError):
            while True:
                self.submit(client, next(self.numbers))
                time.sleep(0.02)

    def record_finished(self, client: Client) -> None:
        with suppress(ServerError):
            for job in client.list_jobs("succeeded"):
                if job.id not in self.finished:
                    self.finished[job.id] = client.get_job(job.id).result

    def is_intact(self, client: Client, number: int, id: str) -> bool:
        events = list(client.watch_job(id))
        job = client.get_job(id)
        if job.state != "succeeded" or job.result is None or job.result.solution is None:
            return False
        objectives = [event.objective for event in events if event.objective is not None]
        return (
            job.result == self.finished.get(id, job.result)
            and job.result.objective == make_case(number)[0].objective(job.result.solution)
            and [event.sequence for event in events] == [*range(1, len(events) + 1)]
            and objectives == [objective for _, objective in job.result.trace]
            and all(earlier > later for earlier, later in pairwise(objectives))
        )


def main(rounds: int) -> None:
    rng = random.Random(0)
    audit = AuditLog()
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(SUBMITTERS + 1) as threads:
        for _ in range(rounds):
            if rng.random() < EARLY_KILL_FRACTION:
                with launch_server(directory) as server:
                    time.sleep(rng.uniform(0, 2))
                    server.kill()
            with launch_server(directory) as server, Client(read_address(server)) as client:
                audit.submit_again(client)
                futures = [threads.submit(audit.record_finished, client)]
                futures += [
                    threads.submit(audit.submit_until_killed, client) for _ in range(SUBMITTERS)
                ]
                time.sleep(rng.uniform(0, 1))
                server.kill()
                for future in futures:
                    future.result()
        with launch_server(directory) as server, Client(read_address(server)) as client:
            audit.submit_again(client)
            stored = {job.id for job in client.list_jobs()}
            kept = {number: id for number, id in audit.acknowledged.items() if id in stored}
            corrupted = sum(not audit.is_intact(client, *job) for job in kept.items())
            jobs = [*client.list_jobs()]
    copies = Counter(job.request_id for job in jobs)
    report = {
        "rounds": rounds,
        "acknowledged": len(audit.acknowledged),
        "submitted again": audit.retried,
        "interrupted": sum(job.attempts > 1 for job in jobs),
        "results compared across a kill": len(audit.finished),
        "lost": len(audit.acknowledged) - len(kept),
        "duplicated": copies.total() - len(copies),
        "corrupted": corrupted,
    }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
