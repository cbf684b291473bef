"""Checks that conversation files are valid, with code that shares nothing with unplant."""
