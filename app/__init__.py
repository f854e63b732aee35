"""What people call: the HTTP API and the command line."""
