"""Talking to boards, real and simulated."""
