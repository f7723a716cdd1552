"""Soil moisture."""
