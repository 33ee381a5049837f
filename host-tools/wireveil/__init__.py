"""Host tools for wireveil: configuration, keys, look-ups and the software NIC."""
