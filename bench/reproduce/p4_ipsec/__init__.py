"""The P4-IPsec paper."""
