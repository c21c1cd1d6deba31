"""The anchored engine: multi-trait REML from single-trait factors, CG and a few random probes.

Everything here is in the anchor's basis of the traits, and in blocks of traits × records × LANES.
"""
