"""Measures what a policy costs and gains on a user's own questions, and finds the cheapest that holds up."""
