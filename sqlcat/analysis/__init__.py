"""What the data says about its columns. The engine counts; results are plain typed data.

Imports point one way: suggest > profile, evaluate, drift > views > the modules beside this one.
"""
