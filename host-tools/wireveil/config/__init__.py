"""The configuration file: its values, its model, and what makes one wrong or unwise."""
