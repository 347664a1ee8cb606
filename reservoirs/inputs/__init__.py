"""How an input enters a reservoir."""
