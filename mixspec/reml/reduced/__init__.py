"""Henderson's equations, cut down to the effects that animals share, and solved by iteration.

An animal's records form a *unit*. What only that unit depends on, such as its permanent
environment and the Mendelian sampling of a cow with no daughter, joins the residual exactly. That
leaves equations for parents, contemporary groups and fixed effects, and these converge quickly.
"""
