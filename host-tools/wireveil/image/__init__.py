"""Compiles a configuration and an epoch's keys into the words of one bank and its slots."""
