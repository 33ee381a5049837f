"""The alpha-MON paper, on made-up traffic: its traces are not public."""
