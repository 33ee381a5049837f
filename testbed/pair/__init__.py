"""A redundant pair of boxes between two routers, and traffic that must outlive its events."""
