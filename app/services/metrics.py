"""Prometheus metrics. Those of requests are this server's; those of jobs come from the database, and are everyone's."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db import Clock, DatabaseDown
from app.models import Job, JobTally, WorkerRow
from app.models.base import now
from app.services.context import Context
from app.services.operating import monitoring
from app.services.queue import DURATION_BOUNDS
from app.services.traffic import BOUNDS, ROWS, SECONDS, Counts, Series, Traffic


@dataclass
class _Collected(Collector):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def exposition(context: Context, traffic: Traffic) -> bytes:
    families = list(_requests(traffic.totals()))
    up = False
    if context.snapshot.reachable:
        with suppress(DatabaseDown), context.db.read() as session:
            families += _jobs(session)
            up = True
    if up:
        with suppress(DatabaseDown):
            families += monitoring.gauges(context)
    families.append(GaugeMetricFamily("fitserve_database_up", "Whether the database answers.", up))
    return generate_latest(_Collected(families))


def _requests(totals: dict[Series, Counts]) -> Iterator[Metric]:
    served = ["model", "version"]
    requests = CounterMetricFamily("fitserve_requests", "Requests.", labels=["method", "route", "status", *served])
    rows = CounterMetricFamily("fitserve_predicted_rows", "Rows answered by prediction routes.", labels=served)
    latency = HistogramMetricFamily("fitserve_request_seconds", "Time to answer.", labels=["method", "route", *served])
    timings: dict[tuple[str, ...], list[Counts]] = defaultdict(list)
    answered: dict[tuple[str, ...], float] = defaultdict(float)
    for (method, route, status, model, number), counts in totals.items():
        version = (model or "", str(number or ""))
        requests.add_metric([method, route, str(status), *version], sum(counts[:SECONDS]))
        timings[method, route, *version].append(counts)
        if model is not None and status < 400:
            answered[version] += counts[ROWS]
    for labels, parts in timings.items():
        counts = [sum(column) for column in zip(*parts, strict=True)]
        buckets = zip(map(floatToGoString, BOUNDS), accumulate(counts[:SECONDS]), strict=True)
        latency.add_metric(labels, list(buckets), counts[SECONDS])
    for labels, count in answered.items():
        rows.add_metric(labels, count)
    yield from (requests, latency, rows)


def _jobs(session: Session) -> Iterator[Metric]:
    queued, oldest = session.execute(select(func.count(), func.min(Job.created_at)).where(Job.state == "queued")).one()
    running = session.scalar(select(func.count()).where(Job.state == "running"))
    workers = session.scalar(select(func.count()).where(WorkerRow.alive_until > Clock()))
    waited = (now() - oldest).total_seconds() if queued else 0
    yield GaugeMetricFamily("fitserve_jobs_queued", "Jobs waiting for a worker.", queued)
    yield GaugeMetricFamily("fitserve_jobs_running", "Jobs that a worker holds.", running)
    yield GaugeMetricFamily("fitserve_oldest_queued_job_seconds", "Age of the oldest waiting job.", waited)
    yield GaugeMetricFamily("fitserve_workers", "Live workers.", workers)

    durations = HistogramMetricFamily(
        "fitserve_job_seconds", "From a job's start to its end.", labels=["kind", "state"]
    )
    tallies: dict[tuple[str, str], dict[str, JobTally]] = defaultdict(dict)
    for tally in session.scalars(select(JobTally)):
        tallies[tally.kind, tally.state][tally.bound_seconds] = tally
    for labels, by_bound in tallies.items():
        jobs = accumulate(by_bound[bound].jobs if bound in by_bound else 0 for bound in DURATION_BOUNDS)
        seconds = sum(tally.seconds for tally in by_bound.values())
        durations.add_metric(labels, list(zip(DURATION_BOUNDS, jobs, strict=True)), seconds)
    yield durations
