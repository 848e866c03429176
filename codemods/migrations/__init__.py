"""Recognises and upgrades the helpers of earlier releases."""
