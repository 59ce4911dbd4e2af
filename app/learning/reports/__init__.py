"""What is said about a fitted version: scores with their uncertainty, diagnoses and plots."""
