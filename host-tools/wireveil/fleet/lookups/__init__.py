"""Look-ups that ask every site, and the collection of their archives."""
