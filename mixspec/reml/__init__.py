"""REML and BLUP on arrays alone: the outer iteration and the engines that serve it."""
