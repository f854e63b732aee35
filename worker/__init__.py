"""Background work, and the records that it shares with the API."""
