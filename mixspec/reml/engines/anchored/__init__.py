"""The anchored engine: REML for any model, from solves on the data and on random probes.

A few probes steer the iteration. Many more are solved only once, and roughly, at a point near the
optimum. That is the anchor, where they measure the error of the few.
"""
