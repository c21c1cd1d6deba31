"""The covariance operators and the term operator, against dense matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from mixspec.covariances.additive import Additive
from mixspec.covariances.given import Given
from mixspec.covariances.independent import Independent
from mixspec.model.design import Term
from mixspec.model.fixed import incidence
from mixspec.model.term_operator import Effect
from mixspec.runtime.lanes import LANES, as_lanes, empty_lanes
from tests.dense import random_parents, tabular_a

LEVELS = 20
RECORDS = 50
TRAITS = 3


def covariance(name):
    """The operator and its dense matrix."""
    if name == "independent":
        return Independent(LEVELS), np.eye(LEVELS)
    parents = random_parents(np.random.default_rng(0), LEVELS)
    a = tabular_a(parents)
    if name == "additive":
        return Additive.from_parents(parents), a
    return Given(csr_array(np.linalg.inv(a))), a


@pytest.mark.parametrize("name", ["independent", "additive", "given"])
def test_a_covariance_multiplies_samples_and_inverts(name):
    operator, k = covariance(name)
    product = np.eye(LEVELS)
    operator.multiply(product)
    assert_allclose(product, k, atol=1e-10)

    root = np.eye(LEVELS)
    operator.multiply_by_root(root)
    assert_allclose(root @ root.T, k, atol=1e-10)

    assert_allclose(operator.inverse @ k, np.eye(LEVELS), atol=1e-10)
    assert_allclose(operator.diagonal, np.diag(k))
    assert_allclose(operator.logdet, np.linalg.slogdet(k)[1], atol=1e-10)


def general_term(rng):
    """Its second incidence has a covariate, and records with no level."""
    plain = incidence(rng.integers(LEVELS, size=RECORDS), LEVELS)
    sloped = incidence(rng.integers(-1, LEVELS, RECORDS), LEVELS, rng.normal(size=RECORDS))
    effects = Effect(0, 0), Effect(1, 0), Effect(2, 1), Effect(0, 1)
    return Term(Independent(LEVELS), (plain, sloped), effects)


@pytest.mark.parametrize("columns", [(), (1,), (LANES + 3,)])
def test_a_term_equals_its_dense_incidence_on_any_number_of_columns(columns):
    rng = np.random.default_rng(0)
    term = general_term(rng)
    incidences = [matrix.toarray() for matrix in term.incidences]
    z = np.einsum("irl,ite->rtle", incidences, term.loadings(TRAITS))
    u = rng.normal(size=(LEVELS, len(term.effects), *columns))
    v = np.asfortranarray(rng.normal(size=(RECORDS, TRAITS, *columns)))
    assert_allclose(term.operator.on_records(u, TRAITS), np.tensordot(z, u), atol=1e-12)
    assert_allclose(term.operator.on_levels(v), np.tensordot(z, v, ((0, 1), (0, 1))), atol=1e-12)


def test_an_incidence_equals_its_matrix_on_lanes():
    rng = np.random.default_rng(0)
    term = general_term(rng)
    for operator, z in zip(term.operator.incidences, term.incidences, strict=True):
        u = as_lanes(rng.normal(size=(LEVELS, LANES)))
        v = empty_lanes(RECORDS)
        operator.lanes_on_records(u, v)
        assert_allclose(v, z @ u, atol=1e-5)
        operator.lanes_on_levels(v, u)
        assert_allclose(u, z.T @ v, atol=1e-5)
