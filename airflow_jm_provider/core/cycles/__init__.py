"""Business time, offsets and date variables."""
