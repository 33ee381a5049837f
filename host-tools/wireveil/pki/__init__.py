"""Certificates: who a peer is, and whether it is still authorized."""
