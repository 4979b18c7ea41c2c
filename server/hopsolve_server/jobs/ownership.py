"""Decide who owns a new job, and which jobs a caller may list or access."""

import asyncio
from dataclasses import dataclass

from grpc import StatusCode

from hopsolve_server.errors import StatusError
from hopsolve_server.middleware import Request
from hopsolve_server.peers import LOCAL_USER_PREFIX, identify_peer

UNIDENTIFIED_USER = f"{LOCAL_USER_PREFIX}unknown"


@dataclass(frozen=True, kw_only=True)
class OwnershipPolicy:
    """With tokens, the owner is the token's name. Without, it is the operating system's user."""

    has_tokens: bool
    is_insecure: bool  # callers may be remote, so without tokens they are all one owner
    server_port: int

    async def get_owner(self, request: Request) -> str:
        if self.has_tokens or self.is_insecure:
            return request.caller
        user = await asyncio.to_thread(identify_peer, request.peer, self.server_port)
        return user or UNIDENTIFIED_USER

    async def get_listing_owner(self, request: Request) -> str:
        if (owner := await self.get_owner(request)) == UNIDENTIFIED_USER:
            raise StatusError(
                StatusCode.PERMISSION_DENIED,
                "the server cannot identify your user, so it cannot list your jobs. "
                "Fetch a job by its id, or start the server with --token-file",
            )
        return owner

    def get_required_owner(self, request: Request) -> str | None:
        """Return the owner that a job accessed by id must have, or None if its id is enough."""
        return request.caller if self.has_tokens else None
