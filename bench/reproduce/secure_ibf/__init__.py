"""The secure iBF paper."""
