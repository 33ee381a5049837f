"""A device's registers, and the memories that can stand behind them."""
