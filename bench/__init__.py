"""Each benchmark measures wireveil and a peer by turns, in one run, and reports the ratio."""
