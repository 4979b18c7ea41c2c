"""Solve on a `hopsolve-server`, with the same options and Result as `hopsolve.solve`."""

from hopsolve_client.async_client import AsyncClient
from hopsolve_client.client import Client
from hopsolve_client.errors import JobError, ServerError
from hopsolve_client.jobs import Job, JobEvent

__all__ = ["AsyncClient", "Client", "Job", "JobError", "JobEvent", "ServerError"]
