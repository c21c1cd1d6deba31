"""Every option, declared once, by topic. Nothing here loads a numerical library.

A declaration is a type with an `Option` attached:

    Chains = Annotated[int, Option("Markov chains.", Heading.BAYESIAN, limits=(1, 64))]

A function of `mixspec.api` uses it as a parameter's type, and gives the default. The checks of
values, the docstring, the command line and the study file's keys all follow from that signature.
"""
