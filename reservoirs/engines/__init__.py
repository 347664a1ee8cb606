"""The native ways to run a reservoir."""
