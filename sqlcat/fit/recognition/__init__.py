"""Knowing a fit's training rows by their content, wherever they are held."""
