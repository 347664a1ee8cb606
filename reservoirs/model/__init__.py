"""What a reservoir is."""
