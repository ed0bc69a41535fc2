"""Fitting: trainers, validation, and the choice of a model."""
