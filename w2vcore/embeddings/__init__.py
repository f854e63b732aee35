"""The trained data and its folder."""
