"""Float models. Every family maps inputs scaled to -1..1 onto outputs scaled likewise."""
