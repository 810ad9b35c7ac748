"""TLS for a scheduler that we start."""

import ssl
from typing import Any

from distributed import Security


class SchedulerSecurity(Security):
    """Dask's certificates, on connections that may end without TLS's farewell, as Dask's do.

    Recent OpenSSL answers such an end on the closed socket, and Python reports that failure on
    every other connection of the thread (python/cpython#148594). Nothing can be cut off unseen,
    as Dask's messages state their length.
    """

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _ending_quietly(super().get_listen_args(role))

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _ending_quietly(super().get_connection_args(role))


def _ending_quietly(arguments: dict[str, Any]) -> dict[str, Any]:
    if context := arguments["ssl_context"]:
        context.options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # new in OpenSSL 3
    return arguments
