"""Breaks a running deployment again and again under mixed load, and then checks that nothing was lost."""
