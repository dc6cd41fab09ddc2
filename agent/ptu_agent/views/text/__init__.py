"""Turns facts into sentences, which the other views then lay out."""
