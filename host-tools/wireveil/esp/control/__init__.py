"""The control plane of ESP tunnels: a node's P4Runtime service, the controller and the agent."""

import os

from wireveil.common import extras


def require_extra() -> None:
    """Call it before importing any module here that needs gRPC."""
    extras.require("tunnels", "grpc", "finsy")
    # Otherwise anyone's failed handshake would write to our log.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # No child of ours uses gRPC, and its fork handlers can hold up `subprocess`.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
