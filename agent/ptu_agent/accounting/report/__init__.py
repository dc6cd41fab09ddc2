"""Prepares what the weekly report and the live page show, so that the views need do no arithmetic."""
