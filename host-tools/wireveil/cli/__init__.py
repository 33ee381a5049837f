"""The `wireveil` command: one module for each subcommand."""
