"""Learners, stacks, scores and stored models: tables and arrays, with no geography."""
