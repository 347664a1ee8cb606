"""What a linear readout can get from a reservoir."""
