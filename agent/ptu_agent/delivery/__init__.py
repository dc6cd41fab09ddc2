"""Keeps the weekly reports, and sends them."""
