"""What training and queries must do alike."""
